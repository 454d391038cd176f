"""scikit-learn's classifiers: those of the histogram of actions, and the usual baselines."""

from collections.abc import Set
from typing import Any, ClassVar

from engage_cli.formats.schema.settings import Settings
from engage_cli.models import pictures
from engage_cli.models.base import Estimator
from engage_cli.models.recipe import Recipe

_STORED_KINDS = ("tubes", "scene", "pose", "face", "embedding")
"""The stores that have summaries. Pictures get theirs from a frozen backbone."""
_PAPER_SYNTHESISED = 20 / 64
"""The paper adds 20 samples to the 64 of its rare class."""


class Classical(Estimator):
    """What the classifiers share. A subclass has only `build`."""

    defaults: ClassVar[Recipe] = {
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
    def inputs(cls, choices: Recipe, found: Set[str]) -> list[str]:
        if "histogram" in found:
            return ["histogram"]
        stored = [kind for kind in _STORED_KINDS if kind in found]
        if stored and "model" not in choices:  # Naming a backbone asks for the pictures.
            return stored
        return pictures.picture_input(found)

    @classmethod
    def is_solo(cls, inputs: list[str]) -> bool:
        return "tubes" not in inputs

    @classmethod
    def complete(cls, choices: Recipe, settings: Settings, inputs: list[str]) -> Recipe:
        if inputs == ["histogram"]:
            return {"undersample": True, "synthesise": _PAPER_SYNTHESISED, **choices}
        if inputs[0] in _STORED_KINDS:
            return choices
        return pictures.with_backbone({**choices, "freeze": True}, cls.defaults)

    @classmethod
    def recipes(cls, preset: str, clips: int, choices: Recipe) -> list[Recipe]:
        recipe = cls.defaults.copy()
        if preset == "paper":
            recipe["class_weight"] = None
        return [{**recipe, **choices}]


class Forest(Classical):
    """A random forest."""

    @staticmethod
    def build(recipe: Recipe, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(class_weight=recipe["class_weight"], random_state=seed)


class Tree(Classical):
    """A decision tree."""

    @staticmethod
    def build(recipe: Recipe, seed: int) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier(class_weight=recipe["class_weight"], random_state=seed)


class Svm(Classical):
    """A support vector machine with the RBF kernel."""

    @staticmethod
    def build(recipe: Recipe, seed: int) -> Any:
        from sklearn.svm import SVC

        return SVC(class_weight=recipe["class_weight"])


class Mlp(Classical):
    """A perceptron with one hidden layer, solved and regularised for few clips."""

    @staticmethod
    def build(recipe: Recipe, seed: int) -> Any:
        from sklearn.neural_network import MLPClassifier

        return MLPClassifier(solver="lbfgs", alpha=1.0, random_state=seed)


class Logistic(Classical):
    """Logistic regression."""

    @staticmethod
    def build(recipe: Recipe, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(class_weight=recipe["class_weight"], max_iter=300)


class NaiveBayes(Classical):
    """Gaussian naive Bayes, smoothed for features that are constant within a class."""

    @staticmethod
    def build(recipe: Recipe, seed: int) -> Any:
        from sklearn.naive_bayes import GaussianNB

        return GaussianNB(var_smoothing=1e-3)
