"""The report of `adapt`: scores, and the two domains by t-SNE, before and after."""

from collections.abc import Iterator

import numpy as np

from engage_cli.formats.common import Json
from engage_cli.report import charts, tables
from engage_cli.report.pages import TEMPLATES
from engage_cli.runtime.arrays import Floats

MARK = "engage adaptation report"
_SHOWN = ("balanced_accuracy", "accuracy", "macro_f1")


def _scores(found: Json) -> list[list[str]]:
    rows = {name: own for name, own in found["scores"].items() if "baselines" in own}
    if not rows:
        return []
    rows["majority class"] = rows["after"]["baselines"]["majority"]
    cells = [[name, *(tables.with_interval(own[m]) for m in _SHOWN)] for name, own in rows.items()]
    return [["on the target", *(tables.METRICS[m] for m in _SHOWN)], *cells]


def summary_text(found: Json) -> Iterator[str]:
    if rows := _scores(found):
        yield from tables.aligned(rows)


def _scatter(title: str, points: Floats, sources: int, seed: int) -> charts.Chart:
    from sklearn.manifold import TSNE

    points = points + np.random.default_rng(seed).normal(
        0, 1e-6, points.shape
    )  # None may be equal.
    tsne = TSNE(perplexity=min(30, (len(points) - 1) / 3), init="random", random_state=seed)
    flat = tsne.fit_transform(points)
    flat = 0.03 + 0.94 * (flat - flat.min(0)) / np.ptp(flat, axis=0)
    chart = charts.Chart(title, "", "", scales=False)
    for colour, own in enumerate(np.split(flat, [sources])):
        chart.line(own[:, 0], own[:, 1], ("source", "target")[colour], colour, True, joined=False)
    return chart


def render_adaptation(found: Json, sources: int, seed: int) -> str:
    """The first `sources` of the points are the source's."""
    shares = zip(
        found["classes"], *(found["shares"][k] for k in ("source", "before", "after")), strict=True
    )
    return TEMPLATES.get_template("adapt.html").render(
        mark=MARK,
        found=found,
        scores=_scores(found),
        shares=[["class", "source's labels", "target, before", "target, after"], *shares],
        charts=[_scatter(n.title(), own, sources, seed) for n, own in found["points"].items()],
        size=(charts.WIDTH, charts.HEIGHT),
    )
