"""Recordings in, timed upright frames out."""
