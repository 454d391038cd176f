"""The folder that `cv` writes, and the finished folds from which it resumes."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.extensions import FOLDER, check_extension
from engage_cli.formats.lines import write_text
from engage_cli.formats.store import is_store
from engage_cli.report.tables import TABLES
from engage_cli.runtime import files
from engage_cli.runtime.errors import EngageError, some

_OUTPUTS = (*(f"{name}.csv" for name in TABLES), "predictions.jsonl", "report.html", "metrics.json")


class CvFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._folds = path / ".folds"
        if is_store(path) or (path.exists() and not path.is_dir()):
            raise EngageError(
                f"{path} exists and is not a folder of results. Choose another output."
            )
        check_extension(path, FOLDER)
        ledger = self._folds / "outputs"
        ours = ledger.read_text().split() if ledger.exists() else []
        if foreign := [name for name in _OUTPUTS if (path / name).exists() and name not in ours]:
            raise EngageError(
                f"{path} holds {some(foreign)}, which cv did not write. Choose another output."
            )
        self._ours = set(ours)

    def _fold(self, key: object) -> Path:
        name = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:32]
        return self._folds / f"{name}.json"

    def has(self, key: object) -> bool:
        """Say whether a fold is done. `key` holds all that its result depends on."""
        return self._fold(key).exists()

    def save(self, key: object, result: Json) -> None:
        write_text([json.dumps(result)], self._fold(key))
        files.backdate(self.path)

    def load(self, key: object) -> Json:
        return dict(json.loads(self._fold(key).read_bytes()))

    def finish(self, texts: Mapping[str, str]) -> None:
        """Replace the results. metrics.json goes first and comes last, so it means "complete"."""
        write_text([" ".join(sorted(self._ours | set(texts)))], self._folds / "outputs")
        for name in sorted(self._ours & set(_OUTPUTS), key=_OUTPUTS.index, reverse=True):
            (self.path / name).unlink(missing_ok=True)
        for name in sorted(texts, key=_OUTPUTS.index):
            write_text([texts[name]], self.path / name)
        for fold in self._folds.glob("*.json"):
            fold.unlink()
        files.touch(self.path)
