"""A file an architecture. Each is listed here, and `--arch` takes its name."""

from engage_cli.models.base import Architecture
from engage_cli.models.dualengage import DualEngage
from engage_cli.runtime.errors import UsageError, some

ARCHITECTURES: dict[str, type[Architecture]] = {
    "dualengage": DualEngage,
}


def architecture(name: str) -> type[Architecture]:
    if name not in ARCHITECTURES:
        raise UsageError(f"There is no architecture {name!r}. There is {some(ARCHITECTURES, 20)}.")
    return ARCHITECTURES[name]
