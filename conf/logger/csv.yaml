defaults: [wandb]

wandb_project: null # only the CSV files in the run folder
