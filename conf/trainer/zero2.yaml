# Gradients and optimizer state are divided among the devices, by DeepSpeed.
defaults: [single]

strategy: zero2
