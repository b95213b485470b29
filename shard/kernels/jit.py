"""How are kernels compiled, and where is the compiled code kept?"""

import hashlib
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np
from numba.core import config
from numba.core.compiler_lock import global_compiler_lock

from ..errors import ShardrankError

Array = np.ndarray[Any, Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for use in kernels. An unsigned index spares numba its check for negative ones.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)
int32 = cast(Callable[[Any], int], np.int32)
single = cast(Callable[[Any], float], np.float32)

# Kernels allocate nothing, so they can do without reference counts (_nrt), which are atomic.
# No fastmath: scores must not depend on how a loop happens to be vectorised.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_numba_config: Any = config
# Our loops are short and their conditions are coin tosses, so these passes only add mispredictions.
_HARMFUL_PASSES = ("x86-cmov-converter", "unroll-runtime") if platform.machine() == "x86_64" else ()


def _fingerprint() -> str:
    """numba's own cache misses a change to a function that is called from another file."""
    machine = llvmlite.binding.get_host_cpu_name()
    setting = (sys.version, numba.__version__, machine, _numba_config.BOUNDSCHECK)
    digest = hashlib.sha256(repr(setting).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"@kernel" in source or b"@step" in source or b"@intrinsic" in source:
            digest.update(f"{path}{path.stat().st_mtime}".encode() + source)
    return digest.hexdigest()[:16]


@cache
def cache_folder() -> Path:
    """The first place that can hold this version's compiled kernels."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    preferred = os.environ.get("NUMBA_CACHE_DIR") or home
    for base in (
        Path(preferred, "shardrank"),
        Path(tempfile.gettempdir(), f"shardrank-{os.getuid()}"),
    ):
        folder = base / f"kernels-{_fingerprint()}"
        try:
            base.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(exist_ok=True)
        except OSError:
            continue
        # Cached code gets executed, so another user's folder will not do.
        if base.stat().st_uid == os.getuid() and os.access(folder, os.W_OK):
            return folder
    raise ShardrankError("no writable folder for compiled kernels; set NUMBA_CACHE_DIR to one")


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL and is cached on disk."""
    callers_folder, _numba_config.CACHE_DIR = _numba_config.CACHE_DIR, str(cache_folder())
    try:
        dispatcher: Any = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    finally:
        _numba_config.CACHE_DIR = callers_folder
    # Before a load numba imports all that it can compile, SciPy included: half a second, for
    # every process. These kernels call none of it.
    dispatcher._cache.load_overload = dispatcher._cache._load_overload
    dispatcher.compile = partial(_compile_once, function, dispatcher.compile)
    return dispatcher


@cache
def _machine_lock() -> Any:
    from filelock import FileLock

    return FileLock(cache_folder() / "lock")


def _switch_passes(on: bool) -> None:
    for name in _HARMFUL_PASSES:
        llvmlite.binding.set_option("shardrank", f"-{name}={int(on)}")


def _compile_once(function: Callable[..., Any], compile: Any, signature: Any) -> Any:
    """numba's cache takes no lock. With one, the first process compiles and the others load."""
    done = cache_folder() / f"{function.__module__}.{function.__name__}.done"
    if done.exists():
        return compile(signature)
    with global_compiler_lock, _machine_lock() as lock:
        _switch_passes(False)
        try:
            compiled = compile(signature)
        finally:  # The options hold for the whole process, and one kernel may be inside another.
            _switch_passes(lock.lock_counter == 1)
        done.touch()
    return compiled


def step(function: Function) -> Function:
    """Compile a function that only kernels call, to be inlined into them."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))
