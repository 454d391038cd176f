"""The flags that `train`, `cv` and `audit` share. Each set is declared once, as a function."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from engage_cli.cli.shared import argument, option

if TYPE_CHECKING:
    from engage_cli.learning.fit import Method
    from engage_cli.learning.study import Design

FeaturePaths = Annotated[
    list[Path], argument("FEATURES...", "The folder from extract, or tubes and scene stores.")
]
Folds = Annotated[int, option(metavar="K", help="The number of folds. Default: 5.")]
Seed = Annotated[
    int, option(metavar="N", min=0, max=2**32 - 1, help="Seeds folds and training. Default: 0.")
]
Split = Annotated[
    str,
    option(
        metavar="KIND",
        help="grouped (the default), subject-out, official, or random, which leaks as the paper's.",
    ),
]


def _text(metavar: str, help: str) -> object:
    return option(metavar=metavar, help=help)


def design_flags(
    labels: Annotated[
        list[Path] | None,
        _text("TABLE", "CSV, TSV, xlsx or JSONL; may be repeated. Default: each clip's folder."),
    ] = None,
    label_column: Annotated[str | None, _text("NAME", "The column that holds the label.")] = None,
    clip_column: Annotated[str | None, _text("NAME", "The column that names the clip.")] = None,
    map: Annotated[
        list[str] | None, _text("OLD=NEW,...", "Rename or merge classes. OLD= drops a class.")
    ] = None,
    classes: Annotated[
        str | None, _text("A,B,...", "The classes of an ordinal scale, lowest first.")
    ] = None,
    group: Annotated[
        str | None,
        _text(
            "KEY",
            "What keeps clips on one side: a column of the labels, a table from audit, or a "
            "pattern on clip ids. Default: the recording, and footage that clips share.",
        ),
    ] = None,
    recordings: Annotated[
        Path | None,
        _text("TABLE", "File, lesson, camera and offset, for several cameras on one lesson."),
    ] = None,
) -> "Design":
    from engage_cli.formats.labels import LabelSource, parse_mapping
    from engage_cli.learning.study import Design

    order = [name for name in (classes or "").split(",") if name.strip()]
    source = LabelSource(labels or (), label_column, clip_column, parse_mapping(map or []), order)
    return Design(source, group, recordings)


def _count(help: str, most: int) -> object:
    return option(metavar="N", min=1, max=most, help=help)


def method_flags(
    arch: Annotated[str, _text("NAME", "The architecture. Default: dualengage.")] = "dualengage",
    preset: Annotated[
        str | None, _text("NAME", "The recipe: default or paper. Default: that of the features.")
    ] = None,
    seed: Seed = 0,
    epochs: Annotated[int | None, _count("The most epochs. Default: 100.", 100_000)] = None,
    patience: Annotated[
        int | None, _count("Epochs to wait for a gain. Default: 20.", 100_000)
    ] = None,
    batch_size: Annotated[int | None, _count("Clips a step. Paper: 16.", 65_536)] = None,
    lr: Annotated[
        float | None, option(metavar="RATE", min=1e-9, max=1, help="Learning rate. Paper: 1e-4.")
    ] = None,
    width: Annotated[int | None, _count("The token width d. Paper: 512.", 4096)] = None,
    layers: Annotated[int | None, _count("Temporal layers. Paper: 3.", 64)] = None,
    heads: Annotated[int | None, _count("Attention heads. Paper: 8.", 64)] = None,
    streams: Annotated[str | None, _text("KIND", "both (the default), motion or scene.")] = None,
    temporal: Annotated[
        str | None, _text("KIND", "transformer (the default), lstm, cnn or none.")
    ] = None,
    pooling: Annotated[
        str | None, _text("KIND", "Over students: attention (the default) or mean.")
    ] = None,
    fusion: Annotated[str | None, _text("KIND", "gated (the default) or concat.")] = None,
    appearance: Annotated[
        bool | None,
        option(
            "--appearance/--no-appearance",
            help="Give students the scene under their box. Paper: no.",
        ),
    ] = None,
    linear: Annotated[
        bool | None,
        option("--linear/--no-linear", help="Add a linear model's logits. Paper: no."),
    ] = None,
) -> "Method":
    given = {name: value for name, value in locals().items() if value is not None}
    from engage_cli.learning.fit import Method

    choices = {k: v for k, v in given.items() if k not in ("arch", "preset", "seed")}
    return Method(arch, preset, choices, seed)
