"""Linking detections into tracks. Needs neither video nor torch."""
