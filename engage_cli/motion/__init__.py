"""From pairs of pictures and their flow to each student's motion tokens. Needs no torch."""
