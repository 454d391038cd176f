"""JSONL lines, zarr stores, label tables and model files."""
