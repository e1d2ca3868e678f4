# HRBench's test split and its Hard subset. The paper's 299 questions are unpublished, so data.path names yours.
defaults: [exam, _self_]

name: hrbench
reader: hrbench
multiple: true
test_year: 2024
by: [hard]
paper: {a0: 56.52, a1: 60.20, a2: 65.55, a3: 62.21, a4: 65.22}
paper_subsets:
  hard: {a0: 54.41, a1: 56.62, a2: 63.97, a3: 58.82, a4: 62.50}
