"""Reading what a scikit-learn estimator learnt out of its skops archive, as plain data.

skops would rebuild the estimator itself, which only the scikit-learn that saved it is sure to
accept: 1.10 changed how a tree is made. No class named in the archive is looked up here.
"""

import json
from io import BytesIO
from types import SimpleNamespace
from typing import Any
from zipfile import ZipFile

import numpy as np

from engage_cli.formats.common import Json


def read_estimator(stored: bytes) -> tuple[str, SimpleNamespace]:
    """Give the name of the estimator's class, and an object with its attributes."""
    with ZipFile(BytesIO(stored)) as archive:
        schema = json.loads(archive.read("schema.json"))
        return schema["__class__"], _value(schema, archive)


def _value(node: Json, archive: ZipFile) -> Any:
    match node["__loader__"]:
        case "JsonNode":
            return json.loads(node["content"])
        case "NdArrayNode" if node["type"] == "numpy":
            return np.load(BytesIO(archive.read(node["file"])), allow_pickle=False)
        case "ListNode":
            return [_value(item, archive) for item in node["content"]]
        case "DictNode":
            return {name: _value(item, archive) for name, item in node["content"].items()}
        case "ObjectNode" if "content" in node:
            return SimpleNamespace(**_value(node["content"], archive))
        case "TreeNode":
            return _tree(_value(node["content"], archive), _feature_count(node, archive))
    return None  # Such as the state of a random generator, which no prediction needs.


def _feature_count(tree: Json, archive: ZipFile) -> int:
    return int(_value(tree["__reduce__"]["args"]["content"][0], archive))


def _tree(state: Json, feature_count: int) -> SimpleNamespace:
    """Give a tree's arrays under the names that scikit-learn documents."""
    nodes = state["nodes"]
    left, right = nodes["left_child"], nodes["right_child"]
    is_split = left != -1
    # A walk ends only if every child comes after its parent.
    onwards = (np.minimum(left, right) > np.arange(len(nodes))) & (
        np.maximum(left, right) < len(nodes)
    )
    is_feature = (nodes["feature"] >= 0) & (nodes["feature"] < feature_count)
    if not (onwards & is_feature)[is_split].all():
        raise ValueError("a tree points outside itself")
    return SimpleNamespace(
        children_left=left,
        children_right=right,
        feature=nodes["feature"],
        threshold=nodes["threshold"],
        value=state["values"],
    )
