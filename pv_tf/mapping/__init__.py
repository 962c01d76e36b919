"""The first pass: imagery to blocks of probabilities."""
