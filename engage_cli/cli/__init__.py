"""A file a command: parse, call the library, print. A handler's docstring is its --help.

Heavy imports stay inside the handlers. A command whose output is lines streams them, where the
library's function of that name would keep them all.
"""
