"""From people's tables to a class for each clip or student."""
