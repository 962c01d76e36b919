"""Judging a model on records, or a delivered map against labels."""
