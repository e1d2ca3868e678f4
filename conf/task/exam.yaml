# Your own multiple-choice questions, for an LLM. Every such task starts from these keys.
name: exam
reader: questions # questions | hrbench | gaokao
head: letters # the model writes its answer's letters
multiple: false # several options may be right, and only the exact set counts
file: null # its name, where data.path is a folder
year: null # for hrbench: only questions from this year on
source: null # git, commit and folder: fetched when data.path is null
paper: null # the paper's accuracy, in percent
paper_hard: null
