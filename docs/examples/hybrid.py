"""BM25, dense retrieval, their fusion and a reranker on a BEIR collection: python hybrid.py FOLDER

Needs sentence-transformers, which downloads the two models.
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import mean

from sentence_transformers import CrossEncoder, SentenceTransformer, util

from shardrank.cluster import Index, evaluate, fuse

folder = Path(sys.argv[1])
qrels = folder / "qrels/test.tsv"
corpus, asked = (
    [*map(json.loads, (folder / f"{name}.jsonl").open())] for name in ("corpus", "queries")
)
judged = {line.split()[0] for line in qrels.open()}
queries = {query["_id"]: query["text"] for query in asked if query["_id"] in judged}
queries = dict(list(queries.items())[:100])  # This, and the short texts, suit a small CPU.

encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
encoder.max_seq_length = 128
vectors = encoder.encode([f"{doc['title']} {doc['text']}" for doc in corpus])
nearest = util.semantic_search(encoder.encode(list(queries.values())), vectors, top_k=100)
dense = {
    query_id: {corpus[hit["corpus_id"]]["_id"]: hit["score"] for hit in hits}
    for query_id, hits in zip(queries, nearest, strict=True)
}

reranker = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2", max_length=256)
with tempfile.TemporaryDirectory() as path, Index.build(path, corpus, runtime="threads") as index:
    bm25 = index.search_batch(queries, k=100)
    reranked = {
        query_id: {
            hit.id: hit.score
            for hit in index.search(text, rerank=reranker.predict, rerank_depth=10)
        }
        for query_id, text in queries.items()
    }

for name, run in {
    "BM25": bm25,
    "Dense": dense,
    "Reciprocal rank fusion": fuse([bm25, dense]),
    "Min-max fusion": fuse([bm25, dense], method="minmax"),
    "BM25's top 10, reranked": reranked,
}.items():
    by_query = evaluate(run, qrels, "nDCG@10", per_query=True)["per_query"]
    print(f"{name:24} nDCG@10 {mean(by_query[query]['nDCG@10'] for query in queries):.4f}")
