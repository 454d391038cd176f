"""Groups, folds, metrics and baselines: how well a model or a rater does. Needs no torch."""
