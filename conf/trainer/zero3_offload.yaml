# As zero3, with the optimizer and the idle weights in the host's memory.
defaults: [zero3]

offload: true
