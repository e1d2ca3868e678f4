wandb_project: rpgcm # online if you are logged in, and otherwise offline
wandb_entity: null # a team; null is your own default
group: null # null is the experiment's name, or the parent folder of a multirun or a sweep
tags: [] # besides one for each config group named on the command line, such as ablation:no_glyph
