# Punctuation, learned from 20 works of Classical-Modern and scored on two others. They are in simplified characters.
defaults: [punctuation, _self_]

name: classical_punctuation
train: [论语/*, 孟子/*, 左传/*, 公羊传/*, 大学章句集注/*, 战国策/*, 汉书/*, 三国志/*, 贞观政要/*, 水经注/*,
        庄子/*, 韩非子/*, 吕氏春秋/*, 淮南子/*, 论衡/*, 颜氏家训/*, 传习录/*, 梦溪笔谈/*, 世说新语/*, 聊斋志异/*]
test: [盐铁论/*, 洛阳伽蓝记/*]
folder: 古文原文
source:
  git: https://github.com/NiuTrans/Classical-Modern.git
  commit: 4e746ea9fa99c3c0d7051c45397330bef7b0962d
  folder: 古文原文
