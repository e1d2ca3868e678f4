defaults: [wandb]

wandb_project: null # only history.csv in the run folder
