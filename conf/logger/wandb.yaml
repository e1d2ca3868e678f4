wandb_project: rpgcm # online if you are logged in, and otherwise offline
wandb_entity: null # a team; null is your own default
group: null
tags: []
