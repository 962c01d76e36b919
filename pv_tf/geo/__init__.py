"""Imagery and vector layers: bands, nodata, scaling, windows and ground units."""
