"""The commands and the code that the docs show."""

import io
import re
import shlex
import sys
from pathlib import Path

import pytest
import typer
from fakes import blocks
from test_actions import write_poses

from engage_cli import models
from engage_cli.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def pipelines(page):
    """Yield each line that begins with engage, as its commands and where its output goes."""
    text = "\n".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    for row in text.replace("\\\n", "").splitlines():
        if row.startswith("engage "):
            row, _, target = row.partition(" > ")
            commands = [
                shlex.split(part, comments=True) for part in re.split(r" \| (?=engage|jq)", row)
            ]
            yield [words[1:] for words in commands if words[0] == "engage"], target.strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    known = typer.main.get_command(app).commands
    for name, *words in (words for commands, _ in pipelines(page) for words in commands):
        assert known[name].make_context(name, words).params
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md", "docs/lessons.md"])
def test_the_pages_that_a_new_user_follows(engage, quick, monkeypatch, name):
    days = ("monday", "tuesday", "wednesday", "thursday", "friday")
    for n, day in enumerate(days):
        blocks(f"recordings/{day}.mp4", 20, 5, n, lambda t: [10 + 4 * (t > 10) * (t % 0.4), 60])
    blocks("lesson.mp4", 20, 5, seed=9)
    # In place of `label`, which waits for a person: synthetic labels in its table.
    rows = (
        f"{d}@0000{t},{x},{r}"
        for d in days
        for t, x in (("00", "low"), ("10", "high"))
        for r in "ab"
    )
    Path("labels.csv").write_text("\n".join(["clip,label,rater", *rows]))
    ran = 0
    for commands, target in pipelines(ROOT / name):
        text = ""
        for words in (words for words in commands if words[0] != "label"):
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
            text, ran = engage(*words).out, ran + 1
        Path(target or "/dev/null").write_text(text)
    assert ran > 3 and Path("lesson/report.html").exists()


def test_the_architecture_that_the_docs_add(engage, monkeypatch):
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL
    )
    exec(code, names := dict(vars(models.base)))
    monkeypatch.setitem(models.ARCHITECTURES, "posture", names["Posture"])
    write_poses("pose", {f"{'ab'[n % 2]}/{n}": [[n % 2] * 4] for n in range(20)})
    engage("train", "pose", "--arch", "posture", "--lr", 0.1, "-o", "m")
    assert all(line["label"] == line["clip"][0] for line in engage("predict", "m", "pose").lines)
