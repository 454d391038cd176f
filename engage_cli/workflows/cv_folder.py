"""The folder that `cv` writes, and the finished folds from which it resumes."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from engage_cli.evaluation.results import FoldResult
from engage_cli.formats.extensions import FOLDER, check_extension
from engage_cli.formats.output import write_text
from engage_cli.formats.store import is_store
from engage_cli.report.tables import TABLES
from engage_cli.runtime import files
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.wording import some

PREDICTIONS = "predictions.jsonl"
REPORT = "report.html"
METRICS = "metrics.json"
_OUTPUTS = (*(f"{name}.csv" for name in TABLES), PREDICTIONS, REPORT, METRICS)
"""In the order of writing. They are removed in the reverse order."""
_NAME_LENGTH = 32
"""Hexadecimal digits of a fold's hash, which names its file."""


class CvFolder:
    """A folder of results. A fold's `key` is any JSON that holds all that its result depends on.

    Args:
        path: It need not exist yet.

    Raises:
        EngageError: It is a file or a store, or holds results that `cv` did not write.
    """

    def __init__(self, path: Path) -> None:
        if is_store(path) or (path.exists() and not path.is_dir()):
            raise EngageError(
                f"{path} exists and is not a folder of results. Choose another output."
            )
        check_extension(path, FOLDER)
        self.path = path
        self._folds = path / ".folds"
        # The ledger lists the files that `cv` wrote here, which are the only ones it may replace.
        self._ledger = self._folds / "outputs"
        self._written = set(self._ledger.read_text().split() if self._ledger.exists() else ())
        existing = [name for name in _OUTPUTS if (path / name).exists()]
        if foreign := [name for name in existing if name not in self._written]:
            raise EngageError(
                f"{path} holds {some(foreign)}, which cv did not write. Choose another output."
            )

    def _file_of(self, key: object) -> Path:
        digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
        return self._folds / f"{digest[:_NAME_LENGTH]}.json"

    def has(self, key: object) -> bool:
        """Look for a finished fold.

        Args:
            key: The fold's.

        Returns:
            Whether its result is saved.
        """
        return self._file_of(key).exists()

    def save(self, key: object, result: FoldResult) -> None:
        """Keep a finished fold, and mark the folder as unfinished for Make.

        Args:
            key: The fold's.
            result: What `load` will give.
        """
        write_text([json.dumps(result)], self._file_of(key))
        files.backdate(self.path)

    def load(self, key: object) -> FoldResult:
        """Read a finished fold.

        Args:
            key: The fold's.

        Returns:
            What was saved.
        """
        result: FoldResult = json.loads(self._file_of(key).read_bytes())
        return result

    def finish(self, texts: Mapping[str, str]) -> None:
        """Replace the results, and drop the folds.

        metrics.json is removed first and written last, so that it means "complete".

        Args:
            texts: The content of each file, by its name.

        Raises:
            EngageError: A file cannot be written.
        """
        write_text([" ".join(sorted(self._written | set(texts)))], self._ledger)
        for name in reversed(_OUTPUTS):
            if name in self._written:
                (self.path / name).unlink(missing_ok=True)
        for name in sorted(texts, key=_OUTPUTS.index):
            write_text([texts[name]], self.path / name)
        for fold in self._folds.glob("*.json"):
            fold.unlink()
        files.touch(self.path)
