EXAMPLES = "engage merge"


def merge() -> None:
    """To be written."""
