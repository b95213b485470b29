"""How does shardrank take part in PyTerrier pipelines and experiments?"""

import os
from collections.abc import Iterable
from typing import Any

from .api.index import Index
from .extras import needs_extra
from .formats.runs import strictly_decreasing

with needs_extra("pyterrier"):
    import pandas as pd
    import pyterrier as pt


class Indexer(pt.Indexer):
    """Takes the options of `Index.build`."""

    def __init__(self, path: str | os.PathLike[str], **options: Any) -> None:
        self.path, self.options = path, options

    def index(self, iter: Iterable[dict[str, Any]], **_: Any) -> Index:
        return Index.build(self.path, iter, **{"id_field": "docno", **self.options})


class Retriever(pt.Transformer):
    """Takes the options of `Index.search_batch`. Given documents too, it ranks only those."""

    def __init__(self, index: Index, k: int = 1000, **options: Any) -> None:
        self.source, self.k, self.options = index, k, options

    def __repr__(self) -> str:
        return f"shardrank({', '.join(f'{name}={value}' for name, value in self.options.items())})"

    def transform(self, inp: pd.DataFrame) -> pd.DataFrame:
        pt.validate.columns(inp, includes=["qid", "query"])
        frame, options = inp.astype({"qid": str}), dict(self.options)
        keys = ["qid", "docno"] if "docno" in frame else ["qid"]
        if "docno" in frame:
            options["allow"] = frame.groupby("qid")["docno"].agg(list).to_dict()
        queries = dict(zip(frame["qid"], frame["query"], strict=True))
        table = self.source.search_batch(queries, self.k, **options)
        hits = table.to_pandas().rename(columns={"query_id": "qid", "doc_id": "docno"})
        # As in a TREC run: PyTerrier evaluates by score, and would put ties in another order.
        ranks = table["rank"].to_numpy().astype(int)
        hits["score"] = strictly_decreasing(table["score"].to_numpy(), ranks).astype(float)
        hits["rank"] -= 1  # PyTerrier counts from 0.
        carried = [name for name in frame.columns if name in keys or name not in hits]
        return hits.merge(frame.drop_duplicates(keys)[carried], on=keys)
