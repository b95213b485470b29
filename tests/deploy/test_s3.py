import os
import sys

import pytest

from support import ROOT


@pytest.mark.slow
def test_indexes_and_input_on_a_real_server(network, s3):
    """The cases run on a machine that can reach the server, and nothing else."""
    cases = ROOT / "tests/deploy/on_s3.py"
    env = s3 | {"HOME": os.environ["HOME"], "S3_IS_FOR_TESTS": "1"}
    print(
        network.add_machine()
        .run(sys.executable, "-m", "pytest", "-q", "--tb=short", cases, env=env)
        .stdout
    )
