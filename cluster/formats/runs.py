"""How are results written as TREC, JSONL or Parquet, and read back?"""

import re
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...shard.errors import InputError
from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings

RUN_FORMATS = {
    ".trec": "trec",
    ".txt": "trec",
    ".run": "trec",
    ".jsonl": "jsonl",
    ".parquet": "parquet",
}
_SPACE = re.compile(r"\s")


def run_format(path: Path) -> str:
    if (format := RUN_FORMATS.get(path.suffix.lower())) is None:
        raise InputError(f"{path}: name the output .trec, .jsonl or .parquet, to choose its format")
    return format


def strictly_decreasing(scores: Array, ranks: Array) -> Array:
    """As float32, each lowered just enough to lie below the one before it in its query.

    trec_eval ignores ranks, reads scores as float32, and puts equal ones in descending id order.
    """
    bits = scores.astype(np.float32).view(np.int32).astype(np.int64)
    steps = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)  # Neighbouring floats differ by one.
    shift = ranks - (np.cumsum(np.diff(ranks, prepend=2**40) <= 0) << 34)
    steps = np.minimum.accumulate(steps + shift) - shift
    return np.where(steps < 0, -steps | 1 << 31, steps).astype(np.uint32).view(np.float32)


def trec_lines(table: pa.Table) -> bytes:
    for name in "query_id", "doc_id":
        check_trec_ids(Strings.from_arrow(table[name]), name)
    ranks = table["rank"].to_numpy().astype(np.int64)
    scores = pa.array(strictly_decreasing(table["score"].to_numpy(), ranks))
    rank, score = table["rank"].cast(pa.string()), scores.cast(pa.string())
    cells = [table["query_id"], "Q0", table["doc_id"], rank, score, "shardrank\n", " "]
    return Strings.from_arrow(pc.call_function("binary_join_element_wise", cells)).data.tobytes()


def json_lines(table: pa.Table) -> bytes:
    keys = {f"column{number}": name for number, name in enumerate(table.column_names)}
    row = msgspec.defstruct("Row", list(keys), rename=keys, gc=False)
    return msgspec.json.Encoder().encode_lines(map(row, *(c.to_pylist() for c in table.columns)))


LINE_ENCODERS: dict[str, Callable[[pa.Table], bytes]] = {"trec": trec_lines, "jsonl": json_lines}


def check_trec_ids(ids: Strings, name: str) -> None:
    # As signed bytes, those beyond ASCII are below the space too.
    if len(ids.data) and ids.data.view(np.int8).min() <= ord(" "):
        for bad in filter(_SPACE.search, ids.to_arrow().unique().to_pylist()):
            raise InputError(
                f"the {name} {bad!r} has a space, which a TREC run cannot hold; "
                "write .jsonl or .parquet instead"
            )
