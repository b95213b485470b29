"""Run the side-by-side comparison on corpora of other shapes: small, long, all ties, non-Latin."""

import json
import random
import string
import subprocess
import sys
from collections.abc import Iterable, Iterator
from itertools import islice

from common import HERE, SHARED, arguments, prepare, read_queries

CYRILLIC = str.maketrans(
    string.ascii_letters, "абцдефгхийклмнопщрстувшжызАБЦДЕФГХИЙКЛМНОПЩРСТУВШЖЫЗ"
)


def long_texts(passages: Iterable[str]) -> Iterator[str]:
    rng, words = random.Random(1), (word for passage in passages for word in passage.split())
    while text := " ".join(islice(words, rng.randint(1000, 20_000))):
        yield text


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--shapes", nargs="+", default=["scifact", "long", "ties", "cyrillic"])
    args, passed_on = parser.parse_known_args()
    corpus, query_sets = prepare(args)
    short, rng = read_queries(*next(iter(query_sets.values()))), random.Random(1)

    def texts(path: object = corpus) -> Iterator[str]:
        with open(str(path), "rb") as lines:
            yield from (f"{doc.get('title', '')} {doc['text']}" for doc in map(json.loads, lines))

    words = [f"word{letter}" for letter in string.ascii_lowercase[:12]]
    shapes = {
        "scifact": (
            texts(SHARED / "data/scifact/corpus.jsonl"),
            texts(SHARED / "data/scifact/queries.jsonl"),
        ),
        "long": (long_texts(texts()), short),
        "ties": (
            (" ".join(words) for _ in range(200_000)),
            [" ".join(rng.sample(words, 3)) for _ in range(500)],
        ),
        "cyrillic": (
            (t.translate(CYRILLIC) for t in islice(texts(), 0, None, 4)),
            [q.translate(CYRILLIC) for q in short],
        ),
    }
    for name in args.shapes:
        documents, queries = args.work / f"shape-{name}.jsonl", args.work / "queries.tsv"
        with documents.open("w", encoding="utf-8") as out:
            records = (
                {"_id": f"d{n}", "title": "", "text": t} for n, t in enumerate(shapes[name][0])
            )
            out.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        queries.write_text("".join(f"{n}\t{q}\n" for n, q in enumerate(shapes[name][1])), "utf-8")
        print(f"\n## {name}", flush=True)
        options = ["--work", args.work, "--corpus", documents, "--queries", queries]
        options += ["--shards=0", *passed_on]
        subprocess.run([sys.executable, HERE / "compare.py", *options], check=True)


if __name__ == "__main__":
    main()
