"""A user's choices are checked against the declaration of a recipe."""

from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from engage_cli.formats.schema.validation import validate
from engage_cli.models import ARCHITECTURES, architecture
from engage_cli.models.base import TRAINING
from engage_cli.models.recipe import Recipe, check_choices
from engage_cli.models.temporal import ENCODERS
from engage_cli.runtime.errors import UsageError


def check(arch, choices):
    check_choices(arch, architecture(arch).defaults, choices)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_recipe_is_declared_and_fits(arch):
    for preset in ("default", "paper"):
        for clips in (50, 5000):
            for recipe in architecture(arch).recipes(preset, clips, {}):
                assert set(recipe) <= set(Recipe.__annotations__)
                validate(recipe, Recipe)


def test_every_temporal_encoder_can_be_chosen():
    assert get_args(Recipe.__annotations__["temporal"]) == tuple(ENCODERS)


@pytest.mark.parametrize(
    ("arch", "choices", "message"),
    [
        ("dualengage", {"epoch": 3}, "dualengage has no setting epoch. Did you mean epochs?"),
        ("forest", {"epochs": 3}, "forest has no setting epochs."),
        ("dualengage", {"pooling": "max"}, "--pooling must be one of attention, mean."),
        ("vit", {"optimiser": "x"}, "The setting optimiser must be one of adamw, sgd, rmsprop."),
        ("dualengage", {"epochs": "3"}, "The setting epochs: expected `int`, got `str`."),
        ("dualengage", {"epochs": 0}, "The setting epochs: expected `int` >= 1."),
        ("dualengage", {"dropout": 10}, "The setting dropout: expected `float` <= 1.0."),
        ("dualengage", {"lr": float("nan")}, "The setting lr: expected `float` > 0.0."),
        ("dualengage", {"linear": "no"}, "The setting linear: expected `bool`, got `str`."),
        ("lstm", {"cues": "gaze"}, "The setting cues: expected `array | null`, got `str`."),
        ("posec3d", {"blocks": [1, 0]}, "The setting blocks[1]: expected `int` >= 1."),
    ],
)
def test_a_wrong_choice_is_refused_by_name(arch, choices, message):
    with pytest.raises(UsageError) as refusal:
        check(arch, choices)
    assert str(refusal.value) == message


def test_values_as_a_notebook_gives_them_pass_unchanged():
    choices = {"lr": np.float64(0.1), "weight_decay": 0, "init": Path("a"), "blocks": (1, 1)}
    before = dict(choices)
    check("posec3d", choices)
    assert choices == before


def test_an_added_architecture_may_have_settings_of_its_own():
    defaults = {**TRAINING, "gain": 10, "pooling": "max"}
    check_choices("glow", defaults, {"gain": 2.5, "pooling": "sum"})
    with pytest.raises(UsageError, match="epochs"):
        check_choices("glow", defaults, {"gain": 2.5, "epochs": -1})
