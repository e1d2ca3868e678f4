# As zero2, with the optimizer in the host's memory.
defaults: [zero2]

offload: true
