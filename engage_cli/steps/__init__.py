"""The runner, and the steps that turn a clip into a record or into arrays."""
