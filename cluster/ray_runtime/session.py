"""Which Ray do we use, and when does it stop? The caller's, one at an address, or a private one."""

import os
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import ray
from ray.exceptions import AuthenticationError

from ...coordinator.runtime import local_capacity
from ...shard.errors import InputError, ShardrankError
from ..api.options import check_address
from .private import OwnRay, other_cluster_is_running


class Node(NamedTuple):
    id: str
    name: str
    cores: int
    memory: int

    @property
    def label(self) -> str:
        """Its address, and the start of Ray's id for it: one machine can hold several."""
        return f"{self.name}/{self.id[:8]}"


class _Shared:
    lock = threading.RLock()
    own: OwnRay | None = None
    address: str | None = None
    users = 0
    pid = 0  # of the process that has those users


def is_inherited() -> bool:
    """A fork copies none of Ray's threads, and would share our sockets with its parent."""
    return _Shared.users > 0 and _Shared.pid != os.getpid()


def check_not_inherited() -> None:
    if is_inherited():
        raise ShardrankError(
            "a forked process cannot use its parent's Ray; open the index with runtime='threads'"
        )


def acquire_ray(address: str | None, say: Callable[[str], None]) -> None:
    check_not_inherited()
    with _Shared.lock:
        if _Shared.own and address and address != _Shared.address:
            raise InputError(
                f"this process already uses another Ray than {address}; close its indexes first"
            )
        if not ray.is_initialized():
            if _Shared.own:  # The caller has shut it down.
                _Shared.own, own = None, _Shared.own
                own.stop()
            _Shared.address = address or os.environ.get("RAY_ADDRESS") or None
            _Shared.own = _connect(None if _Shared.address == "local" else _Shared.address, say)
        _Shared.users, _Shared.pid = _Shared.users + 1, os.getpid()


def release_ray() -> None:
    with _Shared.lock:
        _Shared.users -= 1
        if not _Shared.users and _Shared.own:
            own, _Shared.own = _Shared.own, None
            own.stop()


def private_folder() -> Path | None:
    """If the Ray in use is a private one. It goes with that Ray."""
    return _Shared.own and _Shared.own.folder


def is_private() -> bool:
    return private_folder() is not None


def live_nodes() -> list[Node]:
    """Those that have CPUs: a head without any is not meant to do work."""
    nodes = [
        Node(
            node["NodeID"], node["NodeName"], int(resources["CPU"]), int(resources.get("memory", 0))
        )
        for node in ray.nodes()
        if node["Alive"] and (resources := node["Resources"]).get("CPU", 0) >= 1
    ]
    return sorted(nodes)


def working_nodes() -> list[Node]:
    if not (nodes := live_nodes()):
        raise ShardrankError("the Ray cluster has no node with a CPU; start a worker")
    return nodes


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


def _knock(address: str) -> None:
    """Ray would try a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError as error:
        raise InputError(
            f"no Ray cluster answers at {address}: {error.strerror or error}"
        ) from None


def _connect(address: str | None, say: Callable[[str], None]) -> OwnRay:
    check_address(address)
    if address and address != "auto":
        _knock(address)
    if not address and other_cluster_is_running():
        say(
            "Starting a private Ray. To use the cluster on this machine instead, give --address auto."
        )
    try:
        return OwnRay(address, local_capacity().cores)
    except AuthenticationError:
        raise InputError(
            f"the Ray cluster at {address} wants its token; set RAY_AUTH_TOKEN_PATH to the token file"
        ) from None
    except ConnectionError as error:
        raise InputError(f"no Ray cluster answers at {address}: {first_line(error)}") from None
    except Exception as error:  # Ray raises plain ones, as when a busy machine starts too slowly.
        raise ShardrankError(
            f"Ray did not start: {first_line(error)} (--runtime threads needs no Ray)"
        ) from error
