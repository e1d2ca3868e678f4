"""Pretraining: the corpus, masking, the three losses and the Lightning module."""
