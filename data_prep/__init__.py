"""Labelled imagery to TFRecords."""
