# Your own multiple-choice questions, for an LLM. Every such task starts from these keys.
name: exam
reader: questions # questions | hrbench | gaokao | ac_eval
head: letters # the model writes its answer's letters
multiple: false # several options may be right, and only the exact set counts
files: [test] # where data.path is a folder: the first of these names that is there; an inner list goes together
folder: null # their subfolder
test_year: null # for hrbench: only questions from this year on
by: [] # subsets to score apart: answer, period, or a tag such as difficulty or source
source: null # git, commit and folder: fetched when data.path is null
paper: null # the paper's accuracy, in percent
paper_subsets: {}
