"""How well a model or a rater does. Nothing here needs torch.

- Splitting: `overlap` finds the clips that share footage, `groups` decides which clips stay
  together, and `folds` splits the groups.
- Scoring: `metrics` scores probabilities, with `intervals` from resampled groups. `expectation`
  reads probabilities and levels out of predictions, and `agreement` has the kappas.
- Checking: `baselines` are what a model must beat, and `shortcuts` tests whether the files'
  properties give the labels away.
"""
