"""What tests share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("SHARDRANK_SHARED", ROOT.parent / "shared")) / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"no public test data at {DATA}")
COMMAND = [sys.executable, "-m", "shardrank.cluster"]


def shardrank(*arguments, check=True, **options):
    """Runs the command in a process of its own."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def folder_of(index):
    return Path(index._connection.storage.root)


def ranking(hits):
    return [(hit.id, hit.score) for hit in hits]
