"""From the words in a table to classes, their order, and their places on a scale."""

import re
from collections.abc import Iterable, Mapping, Sequence

from engage_cli.formats.schema.values import Scale
from engage_cli.formats.table import comparable
from engage_cli.labels.rows import Row
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError, UsageError, count, some

NO_LABEL = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?"}
DROPPED = ""


_MIDDLE = ("mid", "middle", "medium", "moderate")
_NOT_ENGAGED = ("not engaged", "disengaged")
_HALF_ENGAGED = ("barely engaged", "partially engaged")
_WORD_SCALES = (
    (("low",), _MIDDLE, ("high",)),
    (("very low",), ("low",), ("high",), ("very high",)),  # DAiSEE
    (("very low",), ("low",), _MIDDLE, ("high",), ("very high",)),
    (_NOT_ENGAGED, ("engaged",)),
    (_NOT_ENGAGED, ("partially engaged",), ("engaged",)),
    (_NOT_ENGAGED, _HALF_ENGAGED, ("engaged",), ("highly engaged",)),  # EngageNet
)
"""The steps of each known scale, with the words for each step. The first that fits is taken."""


def class_of(row: Row, rename: Mapping[str, str]) -> str | None:
    """Give None for a row without a label, and "" for a dropped class."""
    label = comparable(row.label)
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
        order = list(dict.fromkeys(comparable(name) for name in given))
        if missing := sorted(found - set(order)):
            raise UsageError(
                f"--classes lacks {count(len(missing), 'class')}: {some(missing)}. "
                "Add each, or merge or drop it with --map."
            )
        return [name for name in order if name in found], True
    if _are_numbers(found):
        return sorted(sorted(found), key=float), True
    if steps := _known_steps(found):
        words = [word for step in steps for word in step]
        return sorted(sorted(found), key=lambda name: words.index(_as_words(name))), True
    return sorted(found), False


def scale_of(found: set[str], given: Sequence[str] = ()) -> Scale:
    """Place the classes on their whole scale. It is empty if they have no order.

    Numbers lie by their values, and words evenly among the steps of `given` or of a known scale.
    """
    classes, ordinal = order_classes(found, given)
    if not ordinal:
        return {}
    names = list(dict.fromkeys(map(comparable, given))) or classes
    if not given and (steps := _known_steps(found)):
        names = []
        for step in steps:
            names += [name for name in classes if _as_words(name) in step] or [step[0]]
    if _are_numbers(names) and not _are_levels(names):
        values = [float(name) for name in names]
        first, last = values[0], values[-1]
        if first != last and values == sorted(values, reverse=first > last):
            levels = [abs((value - first) / (last - first)) for value in values]
            return dict(zip(names, levels, strict=True))
    return even_scale(names)


def even_scale(names: Sequence[str]) -> Scale:
    """Space the names evenly, unless they are levels already. So is a line without a scale read."""
    if _are_levels(names):
        return {name: float(name) for name in names}
    return {name: step / max(len(names) - 1, 1) for step, name in enumerate(names)}


def _are_numbers(names: Iterable[str]) -> bool:
    return all(re.fullmatch(r"-?(\d+(\.\d+)?|\.\d+)", name) for name in names)


def _are_levels(names: Sequence[str]) -> bool:
    if not _are_numbers(names):
        return False
    values = [float(name) for name in names]
    return values == sorted(set(values)) and all(0 <= value <= 1 for value in values)


def _as_words(name: str) -> str:
    return re.sub(r"[-_]", " ", name)


def _known_steps(found: set[str]) -> Sequence[Sequence[str]]:
    words = set(map(_as_words, found))
    return next((steps for steps in _WORD_SCALES if words <= set().union(*steps)), ())
