"""Devices and ranks: what a machine offers, how ranks start and agree, and how they shard a model."""
