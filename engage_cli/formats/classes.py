"""From the words in a table to classes, and the order of those."""

import re
from collections.abc import Mapping, Sequence

from engage_cli.formats.label_rows import Row
from engage_cli.formats.table import fold
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError, UsageError, count, some

NO_LABEL = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?"}
DROPPED = ""
_SCALES = (
    ("very low", "low", "mid", "middle", "medium", "moderate", "high", "very high"),
    (
        "not engaged",
        "disengaged",
        "barely engaged",
        "partially engaged",
        "engaged",
        "highly engaged",
    ),
)


def class_of(row: Row, rename: Mapping[str, str]) -> str | None:
    """Give None for a row without a label, and "" for a dropped class."""
    label = fold(row.label)
    if label in NO_LABEL and label not in rename:
        return None
    # EngageNet's "SNP (subject not present)" is no level of engagement.
    return rename.get(label, DROPPED if re.match(r"snp\b", label) else label)


def parse_mapping(texts: Sequence[str]) -> dict[str, str]:
    pairs = [pair.split("=") for text in texts for pair in text.split(",") if pair.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise UsageError("--map takes OLD=NEW pairs, such as 0=low,1=low,2=high. OLD= drops OLD.")
    return {old: new for old, new in pairs}  # noqa: C416


def order_classes(found: set[str], given: Sequence[str] = ()) -> tuple[list[str], bool]:
    """Order the classes, and say whether that order is a scale."""
    if len(found) > limits.CLASSES:
        raise EngageError(
            f"{len(found)} classes is over the limit of {limits.CLASSES}. Check --label-column."
        )
    if given:
        order = list(dict.fromkeys(fold(name) for name in given))
        if missing := sorted(found - set(order)):
            raise UsageError(
                f"--classes lacks {count(len(missing), 'class')}: {some(missing)}. "
                "Add each, or merge or drop it with --map."
            )
        return [name for name in order if name in found], True
    if all(re.fullmatch(r"-?\d+(\.\d+)?", name) for name in found):
        return sorted(sorted(found), key=float), True
    words = {name: re.sub(r"[-_]", " ", name) for name in sorted(found)}
    for scale in _SCALES:
        if set(words.values()) <= set(scale):
            return sorted(words, key=lambda name: scale.index(words[name])), True
    return sorted(found), False
