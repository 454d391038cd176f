"""What a model file records of its backbone, so that it can be built without the checkpoint."""

from typing import Any, NotRequired, TypedDict


class BackboneDescription(TypedDict):
    """All that `trainable.Backbone` needs besides the weights."""

    family: str
    """`timm`, `transformers`, `vggface2`, or the name of a video network."""
    name: NotRequired[str]
    """timm's name for the architecture."""
    config: NotRequired[dict[str, Any]]
    """The `config.json` of a transformers model."""
    statistics: NotRequired[list[list[float]]]
    """The means, then the deviations, of red, green and blue. Video networks have their own."""
    video: bool
    weights: str
    """A hash of the pretrained weights."""
