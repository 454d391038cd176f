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

from engage_cli.formats.schema.values import Json

NO_CHILD = -1
"""What a leaf of a tree has in place of the number of a child."""


def read_estimator(stored: bytes) -> tuple[str, SimpleNamespace]:
    """Read an estimator's fitted attributes.

    Args:
        stored: What `skops.io.dumps` made of it.

    Returns:
        The name of its class, and an object with its attributes.

    Raises:
        ValueError: A tree points outside itself. Other damage raises what the readers of zip
            files, JSON and arrays raise.
    """
    with ZipFile(BytesIO(stored)) as archive:
        schema = json.loads(archive.read("schema.json"))
        return schema["__class__"], _value(schema, archive)


def _value(node: Json, archive: ZipFile) -> Any:
    """Turn a node of skops's schema, and all below it, into plain data."""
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
    constructor_arguments = tree["__reduce__"]["args"]["content"]
    return int(_value(constructor_arguments[0], archive))


def _tree(state: Json, feature_count: int) -> SimpleNamespace:
    """Give a tree's arrays under the names that scikit-learn documents."""
    nodes = state["nodes"]
    left, right = nodes["left_child"], nodes["right_child"]
    is_split = left != NO_CHILD
    # A walk ends only if every child comes after its parent.
    children_follow = np.minimum(left, right) > np.arange(len(nodes))
    children_exist = np.maximum(left, right) < len(nodes)
    feature_exists = (nodes["feature"] >= 0) & (nodes["feature"] < feature_count)
    if not (children_follow & children_exist & feature_exists)[is_split].all():
        raise ValueError("a tree points outside itself")
    return SimpleNamespace(
        children_left=left,
        children_right=right,
        feature=nodes["feature"],
        threshold=nodes["threshold"],
        value=state["values"],
    )
