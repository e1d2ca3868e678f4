# @package _global_
# Graded close-reading essays to KRISTEVA questions.
defaults: [/builder@_global_, _self_]

job: kristeva
data:
  path: ??? # a table of student, passage, essay and grade; a passage or essay is text, or a .txt or .md file
  min_grade: 80 # percent, the paper's: an essay under it is left out
  out_of: null # full marks, for grades that are bare numbers; null takes them for percentages
  passing_letters: [] # for grades that are letters, such as [A+,A,A-,B+,B,B-]
  private_names: [] # to keep out besides the students', such as a teacher's
  public_names: [] # authors, characters and others who may be named, though a student shares the name
  part_characters: 40000 # a longer essay is read in parts; lower it for a model with under 24k tokens of context
distractor_model: null # writes the wrong options, with llm's other keys; null is llm.model
drop_reviewed: false # true lets a rerun remove reviewed questions, as when their essay is revised
tries: 3 # the most calls for one essay's notes, or for one question's wrong options
llm:
  model: ???
  max_tokens: 4096
  timeout: 600
