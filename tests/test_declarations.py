"""Model files, run.json and the roots of stores are checked by their declarations."""

import json
from pathlib import Path

import numpy as np
import pytest
from fakes import header

from engage_cli.formats import run_record
from engage_cli.formats.model_file import read_description, write_model
from engage_cli.formats.store import Entry, Store
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.runtime.errors import EngageError

DESCRIPTION = {
    "arch": "forest",
    "classes": ["low", "high"],
    "ordinal": False,
    "by_track": False,
    "inputs": ["tubes"],
    "settings": {"preset": "default"},
    "choices": {},
    "recipe": {},
    "shapes": {},
    "calibration": {"linear": 1.0},
    "training": {
        "clips": 4,
        "seconds": 10.0,
        "groups": 2,
        "preset": "default",
        "validated_by_group": True,
        "seed": 0,
        "epoch": None,
        "version": "0.1.0",
    },
}
WEIGHTS = {"linear/bias": np.zeros(2)}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"classes": "low,high"}, "classes: expected `array`, got `str`"),
        ({"calibration": {"linear": None}}, "calibration.linear: expected `float`"),
        ({"training": {}}, "training: object missing required field `clips`"),
    ],
)
def test_a_malformed_description_names_the_file_and_the_field(engage, fields, cause):
    path = Path("m.engage")
    write_model(path, {**DESCRIPTION, **fields}, WEIGHTS)
    error = engage("show", path, status=1).err
    assert "m.engage is damaged" in error and cause in error
    # The message says to train it again, so that must be able to replace it.
    write_model(path, DESCRIPTION, WEIGHTS)
    assert read_description(path) == {"format": "engage.model/1", **DESCRIPTION}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"exclude": "a:3"}, "exclude: expected `array`, got `str`"),
        ({"model": [None]}, "model[0]: expected `str`, got `null`"),
        ({"format": "engage.run/2"}, "Upgrade"),
    ],
)
def test_an_edited_run_record_names_the_file_and_the_field(tmp_path, fields, cause):
    record = run_record.RunRecord(["a:3"], "camera", footage={"a": "0f"}, tracking={"window": 10})
    run_record.write_record(tmp_path, record)
    assert run_record.read_record(tmp_path) == record
    path = tmp_path / "run.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **fields}))
    with pytest.raises(EngageError) as refusal:
        run_record.read_record(tmp_path)
    assert str(path) in str(refusal.value) and cause in str(refusal.value)


def test_a_store_without_settings_is_damaged_to_readers_and_writers(tmp_path):
    path = tmp_path / "f.zarr"
    with StoreWriter(path, "flow", {}) as store:
        store.write(Entry(header("a"), np.ones((2, 3))))
    metadata = json.loads((path / "zarr.json").read_text())
    del metadata["attributes"]["settings"]
    (path / "zarr.json").write_text(json.dumps(metadata))
    cause = r"zarr.json is damaged \(object missing required field `settings`\)"
    with pytest.raises(EngageError, match=cause):
        Store(path)
    with pytest.raises(EngageError, match=cause):
        StoreWriter(path, "flow", {})
