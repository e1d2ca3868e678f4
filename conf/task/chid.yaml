# CCMRC: the idiom that fills a blank. It is thu-coai/chid on the Hugging Face hub.
# The reader has met FewCLUE's cut of it, and not the real files.
defaults: [choice, _self_]

name: chid
reader: idiom_blanks
folder: chid
paper: {bert_base: 80.28, rpgcm_base: 82.46, rpgcm_large: 84.85}
