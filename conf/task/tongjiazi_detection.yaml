# Which characters of a sentence are phonetic loans. No sentence of the set's evaluation is trained on.
defaults: [entities, _self_]

name: tongjiazi_detection
reader: loan_positions
labels: [loan]
test: extended_detection # or based_detection, whose loans are the common ones
instruction: 请标出句中的通假字，类型写作 loan。句中也可能没有通假字。
