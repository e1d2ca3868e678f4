assets: {own: {npm: own, version: "1", sha256: "0", folder: texts}}
sources: {analects: {category: classics, asset: own}}
path: null
segmenter: jieba
heldout: 0.25
workers: 1
