# Tang poems, Song ci and a few classics: about 5M characters. Every key is described in docs/corpus.md.
path: null # your own file or folder; it replaces `sources` and `mix`
prepared: null # the folder of this corpus once prepared: training then does not look at the sources
text_field: text # the field(s) that hold the text in JSON, JSONL and Parquet records

assets: # pinned downloads that the sources share
  poetry:
    npm: chinese-poetry
    version: 2.0.1
    sha256: 25b549e46919c3a0569db6b68ddc96956b04a484ea4518ad2bbd4f137e307e86
    folder: dist
    path: null # a local copy of that folder

sources: # of two copies of a document, the earlier source's is kept; null leaves a source out
  four_books:
    category: classics
    asset: poetry
    include: [lunyu/*.json, sishuwujing/*.json]
    text_field: paragraphs
    path: null # your own texts instead
    max_characters: null # stop reading after this many
  odes:
    category: classics
    asset: poetry
    include: [shijing/*.json, chuci/*.json]
    text_field: content
    path: null
    max_characters: null
  essays:
    category: classics
    asset: poetry
    include: [mengxue/guwenguanzhi.json]
    records: content.content
    text_field: paragraphs
    path: null
    max_characters: null
  tang:
    category: literature
    asset: poetry
    include: [quantangshi/poet.tang.*.json]
    text_field: paragraphs
    path: null
    max_characters: null
  song:
    category: literature
    asset: poetry
    include: [songci/ci.song.*.json]
    text_field: paragraphs
    path: null
    max_characters: null

mix: null # category -> share of training; null keeps the natural proportions

punctuator: null # the folder of a model that punctuates the documents that have no punctuation
segmenter: jieba # ltp | jieba: where word boundaries come from
ltp_model: LTP/small # hub id or folder
ltp_device: cpu # cpu | cuda
heldout: 0.02 # fraction of documents
max_document_characters: 4096 # longer texts are cut at paragraph ends
deduplicate: near # near | exact | none
near_threshold: 0.7 # Jaccard similarity of character trigrams from which a document is a copy
workers: null # processes; null is one for each core
