"""Augmentation, losses, fitting and checkpoints."""
