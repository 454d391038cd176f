"""A file a command: parse, call the library, print. Heavy imports stay inside the handlers."""
