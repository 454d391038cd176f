"""Recognise observable engagement in classroom video. See docs/python.md for the library."""

__version__ = "0.1.0"
