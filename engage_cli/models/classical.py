"""scikit-learn's classifiers: those of the histogram of actions, and the usual baselines."""

from collections.abc import Set
from typing import Any, ClassVar

from engage_cli.formats.common import Json
from engage_cli.models import pictures
from engage_cli.models.base import Estimator

_STORED = ("tubes", "scene", "pose", "face", "embedding")
_SYNTHESISED = 20 / 64
"""The paper adds 20 samples to the 64 of its rare class."""


class Classical(Estimator):
    defaults: ClassVar[Json] = {
        **pictures.PICTURE_SETTINGS,
        "model": "timm/resnet18.a1_in1k",
        "freeze": True,
        "cues": None,
        "undersample": False,
        "synthesise": 0.0,
        "class_weight": "balanced",
        "inner_folds": 3,
    }

    @classmethod
    def inputs(cls, choices: Json, found: Set[str]) -> list[str]:
        if "histogram" in found:
            return ["histogram"]
        stored = [kind for kind in _STORED if kind in found and "model" not in choices]
        return stored or pictures.picture_input(found)

    @classmethod
    def is_solo(cls, inputs: list[str]) -> bool:
        return "tubes" not in inputs

    @classmethod
    def complete(cls, choices: Json, settings: Json, inputs: list[str]) -> Json:
        if inputs == ["histogram"]:
            return {"undersample": True, "synthesise": _SYNTHESISED, **choices}
        if inputs[0] in _STORED:
            return choices
        return pictures.with_backbone({**choices, "freeze": True}, cls.defaults)

    @classmethod
    def recipes(cls, preset: str, clips: int, choices: Json) -> list[Json]:
        return [
            {**cls.defaults, **({"class_weight": None} if preset == "paper" else {}), **choices}
        ]


class Forest(Classical):
    @staticmethod
    def build(recipe: Json, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(class_weight=recipe["class_weight"], random_state=seed)


class Tree(Classical):
    @staticmethod
    def build(recipe: Json, seed: int) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier(class_weight=recipe["class_weight"], random_state=seed)


class Svm(Classical):
    @staticmethod
    def build(recipe: Json, seed: int) -> Any:
        from sklearn.svm import SVC

        return SVC(class_weight=recipe["class_weight"])


class Mlp(Classical):
    @staticmethod
    def build(recipe: Json, seed: int) -> Any:
        from sklearn.neural_network import MLPClassifier

        return MLPClassifier(solver="lbfgs", alpha=1.0, random_state=seed)


class Logistic(Classical):
    @staticmethod
    def build(recipe: Json, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(class_weight=recipe["class_weight"], max_iter=300)


class NaiveBayes(Classical):
    @staticmethod
    def build(recipe: Json, seed: int) -> Any:
        from sklearn.naive_bayes import GaussianNB

        return GaussianNB(var_smoothing=1e-3)
