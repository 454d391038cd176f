"""Lines, stores, tables and model files: their shapes, and reading and writing them."""
