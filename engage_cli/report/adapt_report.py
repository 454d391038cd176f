"""The report of `adapt`: its scores, and a t-SNE of source and target, before and after."""

from collections.abc import Iterator

import numpy as np

from engage_cli.evaluation.results import AdaptFindings, Scores
from engage_cli.report import charts, score_text, tables
from engage_cli.report.pages import TEMPLATES
from engage_cli.runtime.arrays import Floats

MARK = "engage adaptation report"
"""The page's `generator` tag, by which a later run knows that it may replace the file."""

_JITTER = 1e-6
"""The deviation of the noise that is added before t-SNE, so that no two points are equal."""
_PERPLEXITY = 30
"""scikit-learn's default. It is lowered where there are too few points for it."""
_NEIGHBOURS_PER_PERPLEXITY = 3
"""t-SNE looks at this many neighbours of a point for each unit of perplexity."""
_MARGIN = 0.03
_FILLED = 0.94
"""The shares of a chart's side that stay empty at each edge, and that the dots cover."""


def summary_text(findings: AdaptFindings) -> Iterator[str]:
    """Summarise the scores on the target for the terminal.

    Args:
        findings: What `adapt` returned.

    Yields:
        The rows of a table. There are none unless the target has labels in the model's classes.
    """
    yield from score_text.aligned(_score_rows(findings))


def render_adaptation(findings: AdaptFindings, source_points: int, seed: int) -> str:
    """Make the page.

    Args:
        findings: What `adapt` found.
        source_points: How many of each stage's points are the source's. They come first.
        seed: For t-SNE.

    Returns:
        HTML that has no script and fetches nothing.
    """
    scatters = [
        _scatter(stage.title(), points, source_points, seed)
        for stage, points in findings["points"].items()
    ]
    return TEMPLATES.get_template("adapt.html").render(
        mark=MARK,
        findings=findings,
        scores=_score_rows(findings),
        shares=_shares_table(findings),
        charts=scatters,
        size=(charts.WIDTH, charts.HEIGHT),
    )


def _score_rows(findings: AdaptFindings) -> list[list[str]]:
    # Labels in other classes than the model's give no baseline and no headline metrics.
    scores: dict[str, Scores] = {
        stage: metrics for stage, metrics in findings["scores"].items() if "baselines" in metrics
    }
    if not scores:
        return []
    scores["majority class"] = findings["scores"]["after"]["baselines"]["majority"]
    return score_text.headline_rows("on the target", scores)


def _shares_table(findings: AdaptFindings) -> tables.Table:
    shares = findings["shares"]
    table: tables.Table = [["class", "source's labels", "target, before", "target, after"]]
    for number, name in enumerate(findings["classes"]):
        table.append([name, *(shares[column][number] for column in ("source", "before", "after"))])
    return table


def _scatter(title: str, points: Floats, source_points: int, seed: int) -> charts.Chart:
    """Draw (examples, features) in two dimensions, with a colour for source and for target."""
    from sklearn.manifold import TSNE

    jittered = points + np.random.default_rng(seed).normal(0, _JITTER, points.shape)
    perplexity = min(_PERPLEXITY, (len(points) - 1) / _NEIGHBOURS_PER_PERPLEXITY)
    flat = TSNE(perplexity=perplexity, init="random", random_state=seed).fit_transform(jittered)
    places = _MARGIN + _FILLED * (flat - flat.min(0)) / np.ptp(flat, axis=0)

    chart = charts.Chart(title, "", "", numbered=False)
    domains = {"source": places[:source_points], "target": places[source_points:]}
    for colour, (name, domain) in enumerate(domains.items()):
        chart.add_series(domain[:, 0], domain[:, 1], name, colour, dots=True, joined=False)
    return chart
