"""The flags that `train`, `cv` and `audit` share. Each set is declared once, as a function."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from engage_cli.cli.shared import argument, option
from engage_cli.models import ARCHITECTURES, architecture
from engage_cli.runtime.errors import UsageError

if TYPE_CHECKING:
    from engage_cli.learning.fit import Method
    from engage_cli.learning.study import Design

FeaturePaths = Annotated[
    list[Path],
    argument("FEATURES...", "Folders of features, or stores; for pixels also images or clips."),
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
    from engage_cli.formats.labels import LabelSource
    from engage_cli.labels.classes import parse_mapping
    from engage_cli.learning.study import Design

    order = [name for name in (classes or "").split(",") if name.strip()]
    source = LabelSource(labels or (), label_column, clip_column, parse_mapping(map or []), order)
    return Design(source, group, recordings)


def _count(help: str, most: int) -> object:
    return option(metavar="N", min=1, max=most, help=help)


_ARCH = (
    f"One of {', '.join(ARCHITECTURES)}. Default: dualengage. NAME=MODEL also gives --model. cv "
    "takes several, with commas."
)


def methods_flags(
    arch: Annotated[str, _text("NAME", _ARCH)] = "dualengage",
    preset: Annotated[
        str | None, _text("NAME", "The recipe: default or paper. Default: that of the features.")
    ] = None,
    seed: Seed = 0,
    epochs: Annotated[int | None, _count("The most epochs.", 100_000)] = None,
    patience: Annotated[int | None, _count("Epochs to wait for a gain.", 100_000)] = None,
    batch_size: Annotated[int | None, _count("Clips a step.", 65_536)] = None,
    lr: Annotated[
        float | None, option(metavar="RATE", min=1e-9, max=1, help="The learning rate.")
    ] = None,
    width: Annotated[int | None, _count("A network's width.", 4096)] = None,
    layers: Annotated[int | None, _count("Temporal layers.", 64)] = None,
    heads: Annotated[int | None, _count("Attention heads.", 64)] = None,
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
    regress: Annotated[
        bool | None, option("--regress", help="Learn a level from 0 to 1 by its squared error.")
    ] = None,
    cues: Annotated[
        str | None, _text("A,B,...", "Of a face: gaze, head, au. Of a histogram: actions, gaze.")
    ] = None,
    segments: Annotated[int | None, _count("A face's segments. Paper: 10 or 20.", 1000)] = None,
    init: Annotated[
        str | None, _text("MODEL", "A posec3d model to start from. Its first two stages stay.")
    ] = None,
    undersample: Annotated[
        bool | None,
        option("--undersample/--no-undersample", help="Edit the largest class by its neighbours."),
    ] = None,
    synthesise: Annotated[
        float | None,
        option(metavar="SHARE", min=0, max=100, help="Add so much to rare classes. Paper: 0.31."),
    ] = None,
    model: Annotated[
        str | None,
        _text("NAME", "The backbone for pixels: a hub name or folder, i3d:FILE or vggface2:FILE."),
    ] = None,
    size: Annotated[
        int | None, option(metavar="PIXELS", min=16, max=2048, help="Its pictures' side.")
    ] = None,
    frames: Annotated[int | None, _count("The frames of a clip that it sees.", 1000)] = None,
    freeze: Annotated[
        bool | None, option("--freeze", help="Run it once, and train on its embeddings.")
    ] = None,
    crop: Annotated[
        str | None, _text("KIND", "What the images show, for predicting on video: person or face.")
    ] = None,
    finetune_scene: Annotated[
        bool | None, option("--finetune-scene", help="Train DualEngage's scene backbone too.")
    ] = None,
) -> "list[Method]":
    given = {name: value for name, value in locals().items() if value is not None}
    from engage_cli.learning.fit import Method

    choices = {k: v for k, v in given.items() if k not in ("arch", "preset", "seed")}
    choices.update({"cues": cues.casefold().replace(",", " ").split()} if cues else {})
    if crop not in (None, "person", "face"):
        raise UsageError(f"--crop must be person or face, not {crop!r}.")
    pairs = [text.strip().partition("=")[::2] for text in arch.split(",")]
    known = [architecture(name.casefold()).defaults for name, _ in pairs]
    methods = []
    for (name, backbone), own in zip(pairs, known, strict=True):
        # Of several, each takes the flags that it has. One that none has is still an error.
        kept = {k: v for k, v in choices.items() if k in own or all(k not in d for d in known)}
        methods.append(
            Method(name.casefold(), preset, kept | ({"model": backbone} if backbone else {}), seed)
        )
    return methods


@functools.wraps(methods_flags)
def method_flags(**flags: Any) -> "Method":
    first, *others = methods_flags(**flags)
    if others:
        raise UsageError("Only cv takes several architectures. Name one.")
    return first
