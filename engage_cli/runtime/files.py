"""Paths, and writing that survives being killed: build aside, then rename."""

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

_DIGEST_DIGITS = 16
_SCRATCH_DIGITS = 12
"""Of each of the two parts of a scratch folder's name."""
_LONG_AGO = 1
"""In seconds since 1970."""


def as_paths(given: Paths) -> list[Path]:
    """List one path or many. A bare string would otherwise be iterated by character.

    Args:
        given: A path, or any iterable of paths.

    Returns:
        The paths, in their order.
    """
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    return [Path(path) for path in given]


def absolute(path: StrPath) -> Path:
    """Make a path absolute but keep its links, whose names are the ones the user knows.

    Args:
        path: Absolute, or from the working directory.

    Returns:
        The path, without any "..".
    """
    return Path(os.path.abspath(path))  # noqa: PTH100


def digest(*paths: Path) -> str:
    """Identify files by their content, so that copying or touching them changes nothing.

    Args:
        *paths: The files, which are hashed as if joined in this order.

    Returns:
        The first 16 hexadecimal digits of the SHA-256.
    """
    running_hash = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: running_hash)
    return running_hash.hexdigest()[:_DIGEST_DIGITS]


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """Lock a folder itself: there is no lock file to leave behind, and a kill releases it.

    Args:
        folder: An existing folder. Locking it twice in one process blocks too.
        wait: Whether to wait for another holder.

    Raises:
        BlockingIOError: Another holds the lock, and `wait` is false.
    """
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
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
    return f".engage-{key[:_SCRATCH_DIGITS]}-"


def live_writers(target: Path) -> int:
    """Count the running writers of an output, and clear away what killed ones left.

    A writer is running as long as it holds the lock on its scratch folder.

    Args:
        target: The output. The caller holds the lock on its parent.

    Returns:
        The number of writers on this machine, the caller included.
    """
    running = 0
    for folder in target.parent.glob(glob.escape(_scratch_prefix(target)) + "*"):
        try:
            with locked(folder, wait=False):
                shutil.rmtree(folder, ignore_errors=True)
        except BlockingIOError:
            running += 1
        except FileNotFoundError:
            continue
    return running


@contextmanager
def scratch(target: Path) -> Iterator[Path]:
    """Make a hidden folder beside an output, so that a rename into place is atomic.

    Args:
        target: The output. Its parent is made if need be.

    Yields:
        The empty folder, which is removed with its content when the block ends.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    folder = target.parent / (_scratch_prefix(target) + uuid.uuid4().hex[:_SCRATCH_DIGITS])
    with ExitStack() as stack:
        with locked(target.parent):
            live_writers(target)  # For what it clears away.
            folder.mkdir()
            stack.enter_context(locked(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Name the output when the disk is full or read-only.

    Args:
        target: The output, as the user gave it.

    Raises:
        EngageError: In place of any OSError of the block but a broken pipe.
    """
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
    """Wait until a file, or the list of a folder's names, is on disk.

    Args:
        path: The file or folder.
    """
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some file systems cannot.
            raise
    finally:
        os.close(handle)


def _sync_tree(path: Path) -> None:
    if path.is_dir():
        for child in path.iterdir():
            _sync_tree(child)
    sync(path)


def publish(new: Path, target: Path) -> None:
    """Rename a whole file or folder into place, so that even a power cut leaves it whole.

    Args:
        new: What was built, on the target's file system.
        target: Where it goes. A file or an empty folder there is replaced.
    """
    _sync_tree(new)
    new.replace(target)
    sync(target.parent)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Write a file that appears only once it is whole.

    Args:
        target: The output. If it is a link, what it points to is replaced.

    Yields:
        A path to write, which takes the target's place if the block raises nothing.

    Raises:
        EngageError: The output cannot be written.
    """
    real_target = target.resolve()
    with writing(target), scratch(real_target) as folder:
        new = folder / "new"
        yield new
        publish(new, real_target)


def backdate(folder: Path) -> None:
    """Date an unfinished folder 1970, so that Make takes it as out of date.

    Args:
        folder: It is passed over if it is gone, or is another user's.
    """
    with suppress(PermissionError, FileNotFoundError):
        os.utime(folder, (_LONG_AGO, _LONG_AGO))


def touch(folder: Path) -> None:
    """Date a finished folder now, which undoes `backdate`.

    Args:
        folder: It is passed over if it is another user's.
    """
    with suppress(PermissionError):
        os.utime(folder)


def refuse_input_as_output(output: Path, inputs: Iterable[StrPath]) -> None:
    """Keep a command from overwriting what it reads.

    Args:
        output: What it would write.
        inputs: What it reads.

    Raises:
        UsageError: The output is one of the inputs, by any name.
    """
    real_output = output.resolve()
    for path in inputs:
        if Path(path).resolve() == real_output:
            raise UsageError(f"{output} is also an input. Choose another output.")
