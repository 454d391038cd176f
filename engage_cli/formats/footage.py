"""Telling a recording that has moved from another one under its id."""

from pathlib import Path

from engage_cli.formats.common import IMPORTED, original_of
from engage_cli.formats.schema.header import Header
from engage_cli.runtime.errors import InputError


class OtherFootageError(InputError):
    """An input has the id of another that is stored, and may be all that is left of that."""

    @property
    def source(self) -> str:
        return str(self._parts[0])


def same_original(one: str | None, other: str | None) -> bool:
    """Say whether two `footage` hashes are of one file, or of normalised copies of it."""
    if one is None or other is None:
        return False
    if one.startswith(IMPORTED) or other.startswith(IMPORTED):
        return one == other
    return original_of(one) == original_of(other)


def refuse_other_recording(held: Header, header: Header, where: Path) -> None:
    """Refuse to replace what is `held` by what is made of another file."""
    if same_original(held["footage"], header["footage"]):
        return
    if held["source"] == header["source"]:
        raise OtherFootageError(
            header["source"],
            f"is not the file that was at this path when {where} was written, as on a reused "
            "camera card. To keep both, rename it or choose another output. To replace the old "
            f"{header['recording']!r}, whose labels do not fit this one, give --overwrite",
        )
    raise OtherFootageError(
        header["source"],
        f"has the id {header['recording']!r}, which in {where} belongs to {held['source']}. "
        "Give a folder above both, or replace it with --overwrite",
    )


def has_moved(held: Header, header: Header) -> bool:
    """Say whether `held` is the header's recording under a name that it no longer has."""
    renamed = held["footage"] == header["footage"] and held["recording"] != header["recording"]
    return renamed and not Path(held["source"]).exists()
