"""From features and labels to a trained model, and from a model to predictions.

`study` labels and splits the clips. `reading` makes an example of each, and `dataset` packs those
on the device. `fit` trains a `model` on them, by the `trainer` for networks.
"""
