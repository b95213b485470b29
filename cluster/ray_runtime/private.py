"""How is a Ray started that is quiet, listens on loopback only and contacts nobody?

Ray has no settings for some of this, so this module, and no other, uses its private names.
"""

import logging
import os
import secrets
import shutil
import tempfile
import threading
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import ray
import ray._private.node
import ray._private.ray_constants
import ray._private.services
import ray._private.worker
from ray._raylet import AuthenticationTokenLoader  # pyright: ignore[reportAttributeAccessIssue]

# Ray's sockets lie deep below its folder, and their paths may not exceed 107 bytes.
_LONGEST_TEMPORARY_FOLDER = 26
ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Or it asks for a route out, and listens on it.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_worker_niceness": "0",
}


def keep_ray_private() -> ExitStack:
    """While this is open, a Ray that starts stays on this machine."""
    patches = ExitStack()
    for patch in (
        mock.patch.dict(os.environ, {**ENVIRONMENT, "RAY_AUTH_TOKEN": secrets.token_hex(32)}),
        mock.patch.object(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False),
        # The API server asks cloud metadata addresses where it runs, even with all else turned off.
        mock.patch.object(ray._private.node.Node, "start_api_server"),
    ):
        patches.enter_context(patch)
    AuthenticationTokenLoader.instance().reset_cache()
    return patches


def quiet_init(address: str, **options: object) -> None:
    with (
        # These print to the driver's stdout, and upload the working folder under `uv run`.
        mock.patch.object(ray._private.worker, "listen_error_messages", lambda *_: None),
        mock.patch.object(ray._private.ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
    ):
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)  # pyright: ignore[reportArgumentType]


def other_cluster_is_running() -> bool:
    return bool(ray._private.services.find_bootstrap_address(None))


def _shut_down() -> None:
    """Ray would wait a second for its raylet, and then kill it. No worker holds anything to save."""
    import psutil  # pyright: ignore[reportMissingModuleSource]  # Ray brings its own.

    def kill_at_once(**_: object) -> None:
        family = []
        for raylet in node.all_processes.get(ray._private.ray_constants.PROCESS_TYPE_RAYLET, ()):
            with suppress(psutil.Error):
                family += psutil.Process(raylet.process.pid).children(recursive=True)
        type(node).kill_all_processes(node, check_alive=False)
        for process in family:
            with suppress(psutil.Error):
                process.kill()

    node: Any = ray._private.worker._global_node
    if node:
        node.kill_all_processes = kill_at_once
    ray.shutdown()


class OwnRay:
    """A connection to Ray that we made: to a private instance, or to a cluster at an address.

    It lives on a thread of its own. Ray's processes die with the thread that started them, and
    off the main thread Ray leaves the caller's signal handlers alone.
    """

    def __init__(self, address: str | None, cores: int) -> None:
        self.folder: Path | None = None  # of a private instance
        self._stopping = threading.Event()
        started: Future[None] = Future()
        self._thread = threading.Thread(
            target=self._run, args=(address, cores, started), name="ray", daemon=True
        )
        self._thread.start()
        try:
            started.result()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        self._stopping.set()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _run(self, address: str | None, cores: int, started: "Future[None]") -> None:
        with ExitStack() as cleanup:
            try:
                if address:
                    quiet_init(address)
                else:
                    self._start_private(cores, cleanup)
                started.set_result(None)
                self._stopping.wait()
            except BaseException as error:
                started.set_exception(error)
            finally:
                _shut_down()

    def _start_private(self, cores: int, cleanup: ExitStack) -> None:
        short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY_FOLDER
        folder = tempfile.mkdtemp(prefix="sr", dir=None if short else "/tmp")
        self.folder = Path(folder)
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        cleanup.callback(AuthenticationTokenLoader.instance().reset_cache)
        with (
            keep_ray_private(),
            # Nothing scales and nobody reads logs, and each of these would slow the start.
            mock.patch.object(ray._private.node.Node, "start_monitor"),
            mock.patch.object(ray._private.node.Node, "start_log_monitor"),
        ):
            inner = f"{folder}/r"  # Ray opens its own folder to every user.
            quiet_init(
                "local", num_cpus=cores, num_gpus=0, include_dashboard=False, _temp_dir=inner
            )
