"""Recognise observable engagement in classroom video. See docs/python.md for the library."""

import sys

__version__ = "0.2.0.dev0"

# Here, since every way in passes this file before one that imports fcntl.
if sys.platform == "win32":
    sys.exit("engage does not run on Windows itself: install and run it in WSL.")
