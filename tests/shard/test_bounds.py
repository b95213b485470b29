import os
import subprocess
import sys

import pytest

from support import ROOT


@pytest.mark.slow
def test_no_kernel_reaches_outside_an_array():
    suites = [
        "coordinator/test_exactness.py",
        "coordinator/test_history.py",
        "shard/test_language.py",
    ]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-k",
        "not ray_gives",
        *(f"tests/{name}" for name in suites),
    ]
    variables = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]
