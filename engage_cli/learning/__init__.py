"""Examples, the trainer, trained models and adaptation."""
