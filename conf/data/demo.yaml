# Tang poems, Song ci and a few classics: about 5M characters. docs/corpus.md describes the stages.
path: null # your own file or folder; it replaces `sources` and `mix`
prepared: null # the folder of this corpus once prepared: training then does not look at the sources
text_field: text # the field that holds the text in records and tables; several, as in [title,body], are joined
encoding: null # of your own text files; null is the top-level `encoding`
commentary: true # keep the notes of Mandoku files, each as a document of its own

assets: # pinned downloads that the sources share
  poetry:
    npm: chinese-poetry
    version: 2.0.1
    sha256: 25b549e46919c3a0569db6b68ddc96956b04a484ea4518ad2bbd4f137e307e86
    folder: dist
    path: null # a local copy of that folder

# A source has a `category`, which `mix` names, and its texts come from one of these:
#   asset: the name of one above. `include` has patterns for paths inside it, where * also matches /.
#   hub: a data set to stream (the hub extra). Set its `revision`, so that it cannot change between attempts.
#   path: a local file or folder, which replaces either.
# In nested JSON, `records` has the dotted keys that lead to the records.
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
segmenter: jieba # ltp (needs the ltp extra) | jieba: where word boundaries come from
ltp_model: LTP/legacy # hub id or folder of a perceptron; the neural LTP/small takes 100 times as long on a CPU
ltp_device: cpu # cpu | cuda, for a neural model; cuda has not been run
heldout: 0.02 # fraction of documents
max_document_characters: 4096 # longer texts are cut at paragraph ends
deduplicate: near # near | exact | none
near_threshold: 0.7 # Jaccard similarity of character trigrams from which a document is a copy
workers: null # processes, on Linux only; null is one for each core; the result is the same for any number
