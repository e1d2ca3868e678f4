# @package _global_
# History papers to HRBench questions. The similarities and tries are the paper's.
defaults: [/builder@_global_, _self_]

job: hrbench
data:
  path: ??? # a PDF, a Markdown file, MinerU's output, or a folder of them
  year: null # of all the papers; null looks for each one's in its path and on its pages
  year_table: null # a table of paper and year, which goes before both
  part_characters: 40000 # a longer paper is read in parts; lower it for a model with under 64k tokens of context
questions_per_paper: 1 # up to 10; each takes four of the paper's conclusions, and no two share an option
# unsupported: a conclusion of the paper, shown without a source that it needs
# contradicted: one that is changed so that the sources refute it, as in the paper; a model can often guess these
false_options: unsupported
similarity: # difflib's ratio
  options: 0.7 # above this, an option repeats another
  sources: 0.4 # from this on, two quotations are one source
tries: # the most calls
  true_options: 3 # for each request of up to six conclusions
  false_options: 3 # to judge each, or to write it and to rate it
  check: 5 # for each option
review:
  min_reviewers: 0 # 1 keeps only reviewed questions
  min_reliability: 1 # a question that is graded lower is left out
llm:
  model: ???
  max_tokens: 4096
  timeout: 600
