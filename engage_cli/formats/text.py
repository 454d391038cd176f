"""The text of a file that a person saved."""

from codecs import BOM_UTF8

# A byte-order mark comes before these. Latin-1 fits any bytes, so the library never goes on to
# guess, which it would do with whichever detector is installed.
_ENCODINGS = ("utf-8", "windows-1252")
_ANY_BYTES = "iso-8859-1"


def decode_text(data: bytes) -> str | None:
    """Read UTF-8, UTF-16 or Windows-1252.

    Args:
        data: A whole file.

    Returns:
        Its text without byte-order marks, or None if it is in none of these encodings.
    """
    from bs4.dammit import UnicodeDammit

    if not data.removeprefix(BOM_UTF8):  # The library would log that it failed.
        return ""
    decoded = UnicodeDammit(data, user_encodings=[*_ENCODINGS, _ANY_BYTES])
    text = decoded.unicode_markup
    if text is None or "\0" in text or decoded.original_encoding == _ANY_BYTES:
        return None
    return text.replace("\ufeff", "")  # Files joined by `cat` keep their marks.
