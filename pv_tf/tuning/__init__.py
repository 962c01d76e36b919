"""The hyperparameter search of Lin et al. 2025, on Ray Tune."""
