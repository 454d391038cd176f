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
_HIGHEST_PORT = 65535
_ANSWER_SECONDS = 10


@contextmanager
def private_ray() -> Iterator[None]:
    """Keep what Ray starts in this block from calling out. Ray has no settings for that.

    Even without a dashboard and usage statistics, its API server would ask three cloud providers'
    metadata services, and under `ray start` report that statistics are off. To learn its own
    address Ray would open a socket towards 8.8.8.8. Here that is loopback, unless one is given.

    Raises:
        EngageError: The extra `cluster` is not installed.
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
    """Be connected to a cluster for the block. A connection that the caller made is kept.

    Args:
        address: "local" starts a cluster on this machine. "auto" joins the one that this machine
            is a node of, and HOST:PORT the one whose head is there.

    Raises:
        UsageError: The address is none of these.
        EngageError: Ray is not installed, or the cluster cannot be started or joined.
    """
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
        options = {}
        if address == "local":
            options = _local_options(stack)
        elif address != "auto":
            _check_that_it_answers(address)
        stack.callback(ray.shutdown)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except Exception as error:  # Ray has no common kind.
            cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
            raise EngageError(
                f"--ray {address}: {cause}. Run this on a node of the cluster, with the same Ray."
            ) from error
        yield


def _local_options(stack: ExitStack) -> dict[str, Any]:
    """Give `ray.init`'s arguments for a new cluster, whose folder lasts as long as the stack."""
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


def _check_that_it_answers(address: str) -> None:
    """Ray would try a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > _HIGHEST_PORT:
        raise UsageError(f"--ray {address} must be local, auto or HOST:PORT, such as head:6379.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=_ANSWER_SECONDS).close()
    except OSError as error:
        raise EngageError(
            f"No Ray cluster answers at {address}: {error.strerror or error}. "
            "Start one, or use --ray local."
        ) from error
