wandb_project: rpgcm # online if you are logged in, and otherwise offline
