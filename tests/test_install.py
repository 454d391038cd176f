"""What decides whether engage installs and starts: versions, wheels and the system."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import av
import pytest
from fakes import blocks
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PYTHONS = ["3.11", "3.12", "3.13", "3.14", "3.15"]
SYSTEMS = {
    "linux": ("linux", "x86_64", "#1 SMP PREEMPT_DYNAMIC"),
    "linux-arm": ("linux", "aarch64", "#1 SMP PREEMPT_DYNAMIC"),
    "macos-13": ("darwin", "arm64", "Darwin Kernel Version 22.6.0: Mon Feb 19 19:45:09 PST 2024"),
    "macos-14": ("darwin", "arm64", "Darwin Kernel Version 23.6.0: Mon Jul 29 21:14:21 PDT 2024"),
    "macos-intel": ("darwin", "x86_64", "Darwin Kernel Version 23.6.0: Mon Jul 29 21:13:00 PDT"),
}
USE_WSL = "engage does not run on Windows itself: install and run it in WSL.\n"


def applying(rows, python, system):
    """Give by name the requirements that pip would heed there."""
    names = ("sys_platform", "platform_machine", "platform_version")
    environment = dict(zip(names, SYSTEMS[system], strict=True))
    environment |= {"python_version": python, "python_full_version": f"{python}.7"}
    return {
        canonicalize_name(requirement.name): requirement
        for requirement in map(Requirement, rows)
        if not requirement.marker or requirement.marker.evaluate(environment)
    }


def test_the_readme_names_the_pythons_with_tested_versions():
    assert f"Python {PYTHONS[0]} to {PYTHONS[-1]}" in (ROOT / "README.md").read_text()
    assert PROJECT["project"]["requires-python"] == f">={PYTHONS[0]}"


@pytest.mark.parametrize("system", ["linux", "linux-arm", "macos-14"])
@pytest.mark.parametrize("python", PYTHONS)
def test_every_dependency_has_a_tested_version_within_its_bounds(python, system):
    rows = (ROOT / "constraints.txt").read_text().splitlines()
    pins = applying([row for row in rows if not row.startswith("#")], python, system)
    groups = [
        PROJECT["project"]["dependencies"],
        PROJECT["build-system"]["requires"],
        *PROJECT["project"]["optional-dependencies"].values(),
    ]
    for name, wanted in applying(
        [row for group in groups for row in group], python, system
    ).items():
        if name != "engage-cli":
            (pin,) = pins[name].specifier
            assert pin.operator == "==" and pin.version in wanted.specifier, name


@pytest.mark.parametrize(
    ("python", "system", "wanted"),
    [
        ("3.11", "linux", ["decord"]),
        ("3.15", "linux", ["decord"]),
        ("3.14", "linux-arm", ["decord2"]),
        ("3.15", "linux-arm", []),
        ("3.14", "macos-14", ["decord2"]),
        ("3.15", "macos-14", []),
        ("3.12", "macos-13", []),
        ("3.12", "macos-intel", []),
    ],
)
def test_decord_is_asked_for_only_where_it_has_a_wheel(python, system, wanted):
    names = applying(PROJECT["project"]["dependencies"], python, system)
    assert [name for name in names if name.startswith("decord")] == wanted


@pytest.mark.parametrize(
    "start",
    ["from engage_cli.cli.main import main", "runpy.run_module('engage_cli', run_name='__main__')"],
)
def test_on_windows_the_program_says_to_use_wsl(start):
    windows = "import runpy, sys; sys.platform = 'win32'; sys.modules['fcntl'] = None"
    done = subprocess.run(
        [sys.executable, "-c", f"{windows}; {start}"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (1, USE_WSL)


@pytest.fixture
def checkout(tmp_path):
    """A checkout whose environment has a pip that only notes its arguments in `asked`."""
    root = tmp_path / "my checkout"
    shutil.copytree(ROOT / "bin", root / "bin")
    for name in ("pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, root)
    write_script(root / ".venv/bin/pip", "")
    write_script(root / ".venv/bin/engage", "echo ran")
    write_script(
        root / ".venv/bin/python",
        f'[ "$1" = -m ] || exec "{sys.executable}" "$@"\necho "$@" >>asked',
    )
    return root


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def test_on_windows_the_installer_says_to_use_wsl(checkout, tmp_path):
    write_script(tmp_path / "git-bash/uname", "echo MINGW64_NT-10.0-26100")
    path = f"{tmp_path / 'git-bash'}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [checkout / "bin/install"], capture_output=True, text=True, env={**os.environ, "PATH": path}
    )
    assert (done.returncode, done.stderr) == (1, USE_WSL)


def test_the_tested_versions_are_installed_once_and_when_they_change(checkout):
    def installs_after_a_run():
        assert subprocess.check_output([checkout / "bin/engage"], text=True) == "ran\n"
        return len(re.findall("--constraint constraints.txt", (checkout / "asked").read_text()))

    assert [installs_after_a_run(), installs_after_a_run()] == [1, 1]
    with (checkout / "constraints.txt").open("a") as file:
        file.write("six==1.17.0\n")
    assert installs_after_a_run() == 2


@pytest.mark.parametrize("suffix", ["avi", "mkv", "mp4"])
def test_a_latin_1_title_opens_under_this_pyav(engage, suffix):
    with av.open(str(blocks("plain.mp4"))) as plain, av.open(f"v.{suffix}", "w") as titled:
        stream = titled.add_stream("mpeg4", 10, width=96, height=64)
        titled.metadata["title"] = stream.metadata["title"] = "Le?on"
        for frame in plain.decode(video=0):
            titled.mux(stream.encode(av.VideoFrame.from_image(frame.to_image())))
        titled.mux(stream.encode())
    video = Path(f"v.{suffix}")
    assert b"Le?on" in video.read_bytes()
    video.write_bytes(video.read_bytes().replace(b"Le?on", "Leçon".encode("latin-1")))
    (line,) = engage("normalize", video, "-o", "copies").lines
    assert line["frames"] == 20
    engage("flow", video, "-o", "flow.zarr")
