"""The training loop: the Lightning module, batches, checkpoints and progress."""
