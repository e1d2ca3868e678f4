# Weights, gradients and optimizer state are divided among the devices, by PyTorch.
defaults: [single]

strategy: fsdp2
