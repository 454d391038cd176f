"""A file for each step that turns clips into lines or into a store."""
