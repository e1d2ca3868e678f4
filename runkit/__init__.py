"""What every run shares: errors, caches, assets, the run folder and the trainer."""
