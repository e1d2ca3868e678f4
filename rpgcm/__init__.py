"""RPGCM."""
