"""Examples, folds, training and metrics."""
