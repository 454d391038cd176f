"""Writing that survives being killed: build aside, then rename."""

import errno
import fcntl
import glob
import hashlib
import os
import shutil
import socket
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from engage_cli.runtime.errors import EngageError, UsageError

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath]
"""One path or many, as every public function takes them."""


def as_paths(given: Paths) -> list[Path]:
    """List one path or many. A bare string would otherwise be iterated by character."""
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    return [Path(path) for path in given]


def absolute(path: StrPath) -> Path:
    """Make a path absolute but keep its links, whose names are the ones the user knows."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def digest(*paths: Path) -> str:
    """Identify files by their content, so that copying or touching them changes nothing."""
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: total)
    return total.hexdigest()[:16]


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """Lock a folder itself: there is no lock file to leave behind, and a kill releases it."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise
        except OSError:
            pass  # Some cluster file systems have no locks. One writer needs none.
        yield
    finally:
        os.close(handle)


def _scratch_prefix(target: Path) -> str:
    # Locks on folders do not reach other machines, so each machine clears only its own.
    key = hashlib.sha256(os.fsencode(f"{socket.gethostname()}/{target.name}")).hexdigest()
    return f".engage-{key[:12]}-"


def live_writers(target: Path) -> int:
    """Count the running writers of `target`, and clear away what killed ones left.

    The caller holds the lock on the target's parent.
    """
    alive = 0
    for folder in target.parent.glob(glob.escape(_scratch_prefix(target)) + "*"):
        try:
            with locked(folder, wait=False):
                shutil.rmtree(folder, ignore_errors=True)
        except BlockingIOError:
            alive += 1
        except FileNotFoundError:
            continue
    return alive


@contextmanager
def scratch(target: Path) -> Iterator[Path]:
    """Give a hidden folder beside `target`, so that a rename into place is atomic."""
    target.parent.mkdir(parents=True, exist_ok=True)
    folder = target.parent / (_scratch_prefix(target) + uuid.uuid4().hex[:12])
    with ExitStack() as stack:
        with locked(target.parent):
            live_writers(target)
            folder.mkdir()
            stack.enter_context(locked(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Name the output when the disk is full or read-only."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise EngageError(
            f"{target}: cannot be written: {error.strerror or error}. "
            "Put that right and run the same command again."
        ) from error


def sync(path: Path) -> None:
    """Wait until a file, or the list of a folder's names, is on disk."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some file systems cannot.
            raise
    finally:
        os.close(handle)


def _sync_tree(path: Path) -> None:
    for child in path.iterdir() if path.is_dir() else ():
        _sync_tree(child)
    sync(path)


def publish(new: Path, target: Path) -> None:
    """Rename a whole file or folder into place, so that even a power cut leaves it whole."""
    _sync_tree(new)
    new.replace(target)
    sync(target.parent)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Give a path to write, which takes the place of `target` once it is whole."""
    real = target.resolve()
    with writing(target), scratch(real) as folder:
        yield folder / "new"
        publish(folder / "new", real)


def backdate(folder: Path) -> None:
    """Date an unfinished folder 1970, so that Make takes it as out of date."""
    with suppress(PermissionError, FileNotFoundError):
        os.utime(folder, (1, 1))


def touch(folder: Path) -> None:
    with suppress(PermissionError):
        os.utime(folder)


def refuse_input_as_output(output: Path, inputs: Iterable[StrPath]) -> None:
    real = output.resolve()
    for given in inputs:
        if Path(given).resolve() == real:
            raise UsageError(f"{output} is also an input. Choose another output.")
