# Your own labelled texts. Every other task starts from these keys.
name: classification
reader: labelled_texts # docs/task-data.md lists the readers
head: classes # classes | choices | spans | marks | loan | translation
metric: accuracy # the one that tables and paired tests use: accuracy | macro_f1, or f1 for spans and marks
labels: null # any other label is an error; null takes those of the training data
columns: # a name, or a list of names that the column may have
  text: text
  pair: null # a second, short text; for task=choice, the question
  options: null # for task=choice: the options' columns in order, or one that holds a list
  label: label
ignore: [] # columns to leave out, though they could change what a row means
header: [] # the columns in order, for a table with no header
train: train # file names in data.path, with or without a suffix; of a list, the first that is there
test: [dev, validation, valid, val, test] # the split that is reported
folder: null # its subfolder, where data.path is a whole suite's folder
source: null # git, commit and folder: fetched when data.path is null
instruction: 请给文本分类。 # tells an LLM what the task and its labels mean; the labels and the reply's form follow it
into_classical: false # a translation's sources are modern Chinese, which is otherwise refused as a swap
paper: null # the RPGCM paper's figures for encoders, in percent
paper_llms: null # and for LLMs
paper_note: null # what a reader of those should know
