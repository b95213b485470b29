"""How are the common kernels compiled up front, so that the user learns what the wait is for?"""

import tempfile
from collections.abc import Callable

import numpy as np

from .analysis.analyzers import analyzer_named
from .analysis.tokenizer import Tokenizer
from .kernels.jit import cache_folder
from .kernels.strings import Strings
from .scoring.options import Scoring
from .scoring.queries import Queries
from .segment.documents import Documents
from .segment.live import SegmentRef
from .segment.writer import write_segment
from .shard import Shard
from .storage import Storage


def ensure_compiled(say: Callable[[str], None] = lambda _: None) -> None:
    done = cache_folder() / "complete"
    if done.exists():
        return
    say("Compiling the search kernels. This happens once, and takes about 25 seconds.")
    with tempfile.TemporaryDirectory() as folder:
        _use_common_kernels(Storage(folder))
    done.touch()


def _use_common_kernels(storage: Storage) -> None:
    """All that a plain build and search need. The others compile on first use, in a second or so."""
    analyzer, texts = analyzer_named("whitespace"), Strings.of(["x", "y"])
    tokenizer, rows = Tokenizer(analyzer), np.arange(2)
    _, lengths, tokens, positions = tokenizer.tokenize(texts, positions=True)
    documents = Documents(
        ["text"], texts, rows, None, texts, tokenizer.terms,
        rows.reshape(2, 1), lengths.reshape(2, 1), lengths.reshape(2, 1), tokens, positions,
    )  # fmt: skip
    write_segment(storage, "first", [(documents, rows)])
    shard = Shard(storage, [SegmentRef("first", 2, 0)] * 2)
    shard.search(Queries.parse(texts, analyzer), None, Scoring(), 1)
    shard.records(texts)
    texts.find(texts)
    texts.repeat(rows).hashes()
