"""How do all kernels get compiled once for each machine, and not once for each process?"""

import tempfile
from collections.abc import Callable

import numpy as np

from .analysis.analyzers import analyzer_named
from .analysis.tokenizer import Tokenizer
from .kernels.delimited import scan_delimited
from .kernels.jit import cache_folder
from .kernels.strings import Strings
from .scoring.options import Scoring
from .scoring.queries import Queries
from .segment.documents import Documents
from .segment.live import LiveSegment, SegmentRef
from .segment.unpack import unpack
from .segment.writer import write_segment
from .shard import Shard
from .storage import Storage


def ensure_compiled(say: Callable[[str], None] = lambda _: None) -> None:
    done = cache_folder() / "complete"
    if done.exists():
        return
    from filelock import FileLock

    say("Compiling the search kernels. This happens once, and takes about 20 seconds.")
    with FileLock(cache_folder() / "lock"):  # numba's cache has no lock of its own.
        if not done.exists():
            with tempfile.TemporaryDirectory() as folder:
                _use_every_kernel(Storage(folder))
            done.touch()


def _use_every_kernel(storage: Storage) -> None:
    """All that a plain build and search need. Phrases and fields compile on their first use."""
    analyzer, texts = analyzer_named("whitespace"), Strings.of(["x", "y"])
    tokenizer, rows = Tokenizer(analyzer), np.arange(2)
    _, lengths, tokens, positions = tokenizer.tokenize(texts, positions=True)
    documents = Documents(
        ["text"], texts, rows, None, texts, tokenizer.terms,
        rows.reshape(2, 1), lengths.reshape(2, 1), lengths.reshape(2, 1), tokens, positions,
    )  # fmt: skip
    write_segment(storage, "first", [(documents, rows)])
    first = LiveSegment(storage, SegmentRef("first", 2, 0))
    write_segment(storage, "second", [(unpack(first.segment, rows), rows[:1])])
    refs = [first.without(rows[:1], storage, "deletes"), SegmentRef("second", 1, 0)]
    shard = Shard(storage, refs)
    shard.search(Queries.parse(texts, analyzer), None, Scoring(), 1)
    texts.repeat(rows).hashes()
    scan_delimited(texts.data, ",", quoted=True, final=True)
