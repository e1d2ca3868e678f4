# What all commands share.
defaults:
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: ??? # set by the experiment
run_dir: outputs/${name}-${now:%Y%m%d-%H%M%S} # the same command with the same run_dir resumes
dry_run: false # check the settings, print the run's size, and stop
seed: 0
encoding: utf-8 # of the text files and tables that you name; Excel on Chinese Windows saves gb18030

hydra: # every output goes to run_dir
  output_subdir: null
  help:
    header: |
      Give key=value to set a key, and group=option to choose a file. --multirun runs each of key=a,b in turn.
      --config-dir DIR adds files of your own, such as DIR/experiment/mine.yaml for experiment=mine.
    footer: |
      The files in ${conf_dir:} explain each key. --hydra-help lists the other flags.
  run:
    dir: .
  sweep: # --multirun puts each job in a subfolder of run_dir, and Hydra's own files are thrown away
    dir: ${scratch_dir:}
