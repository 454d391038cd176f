"""Finding recordings, decoding each once, and batching its clips for the steps."""
