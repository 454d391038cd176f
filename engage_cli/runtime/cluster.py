"""Starting or joining a Ray cluster, without the calls that Ray would make to the outside."""

import logging
import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from engage_cli.runtime.errors import EngageError, UsageError, extra

_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name this holds on Linux too: Ray's processes then never look for their address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
_LOOPBACK = "127.0.0.1"


@contextmanager
def private_ray() -> Iterator[None]:
    """Keep what Ray starts in this block from calling out. Ray has no settings for that.

    Even without a dashboard and usage statistics, its API server would ask three cloud providers'
    metadata services, and under `ray start` report that statistics are off. To learn its own
    address Ray would open a socket towards 8.8.8.8. Here that is loopback, unless one is given.
    """
    with extra("cluster"):
        from ray._private import node, services
    with (
        mock.patch.dict(os.environ, _ENVIRONMENT),
        mock.patch.object(node.Node, "start_api_server"),
        mock.patch.object(services, "node_ip_address_from_perspective", return_value=_LOOPBACK),
    ):
        yield


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Join a cluster for the block, or for "local" start one. A caller's own connection is kept."""
    if address == "local" and "ray" not in sys.modules:  # Ray reads these once.
        # Loopback is open to every user of the machine.
        os.environ.setdefault("RAY_AUTH_MODE", "token")
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())
    with extra("cluster"):
        import ray
    if ray.is_initialized():
        yield
        return
    with private_ray(), ExitStack() as stack:
        own = _local(stack) if address == "local" else {}
        if address not in ("local", "auto"):
            _knock(address)
        stack.callback(ray.shutdown)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
        except Exception as error:  # Ray has no common kind.
            cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
            raise EngageError(
                f"--ray {address}: {cause}. Run this on a node of the cluster, with the same Ray."
            ) from error
        yield


def _local(stack: ExitStack) -> dict[str, Any]:
    import torch

    # Not under $TMPDIR, since the path of a socket may have only about 100 characters.
    folder = tempfile.TemporaryDirectory(
        prefix="engage-", dir=os.environ.get("RAY_TMPDIR", "/tmp"), ignore_cleanup_errors=True
    )
    return {
        "num_gpus": torch.cuda.device_count(),
        "resources": {"TPU": 0},  # Ray would ask a metadata service about one.
        "include_dashboard": False,
        "_node_ip_address": _LOOPBACK,
        "_temp_dir": stack.enter_context(folder),
    }


def _knock(address: str) -> None:
    """Ray would try a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise UsageError(f"--ray {address} must be local, auto or HOST:PORT, such as head:6379.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise EngageError(
            f"No Ray cluster answers at {address}: {error.strerror or error}. "
            "Start one, or use --ray local."
        ) from error
