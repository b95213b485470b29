"""What do all benchmarks share? The corpus, the query sets, timing and printing."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

HERE = Path(__file__).parent
SHARED = Path(os.environ.get("SHARDRANK_SHARED", HERE.parents[1] / "shared"))
CORES = 2


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--work", type=Path, default=HERE.parent / ".bench", help="for corpora and indexes"
    )
    parser.add_argument(
        "--corpus", type=Path, help="JSONL with _id, title and text; default: debdocs"
    )
    parser.add_argument("--queries", type=Path, nargs="+", help="id<TAB>text files")
    parser.add_argument("--times", type=int, default=1, help="10 for debdocs x10")
    return parser


def prepare(args: argparse.Namespace) -> tuple[Path, dict[str, tuple[Path, int]]]:
    """The corpus, and each query set with how many of its queries to use."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])  # Children inherit it.
    args.work = args.work.resolve()
    args.work.mkdir(parents=True, exist_ok=True)
    debdocs = args.work / "debdocs"
    corpus = args.corpus or debdocs / (
        "corpus.jsonl" if args.times == 1 else f"corpus-x{args.times}.jsonl"
    )
    if not corpus.exists() and not args.corpus:
        command = [sys.executable, HERE / "make_corpus.py", debdocs, f"--times={args.times}"]
        subprocess.run(command, check=True)
    many, few = (2000, 300) if args.times == 1 else (1000, 100)
    if args.queries:
        return corpus, {
            path.stem: (path, few if "long" in path.stem else many) for path in args.queries
        }
    sets = {
        "short": (debdocs / "queries-short.tsv", many),
        "msmarco": (SHARED / "data/queries/queries-msmarco.tsv", many),
        "long": (debdocs / "queries-long.tsv", few),
    }
    for name in [name for name, (path, _) in sets.items() if not path.exists()]:
        print(f"Leaving out the {name} queries: there is no {sets.pop(name)[0]}.")
    return corpus, sets


def read_queries(path: Path, limit: int) -> list[str]:
    return [line.split("\t", 1)[1] for line in path.read_text("utf-8").splitlines()[:limit]]


def seconds(action: Callable[..., object], *args: object, **options: object) -> float:
    start = time.perf_counter()
    action(*args, **options)
    return time.perf_counter() - start


def best_of_three(action: Callable[..., object], *args: object, **options: object) -> float:
    return min(seconds(action, *args, **options) for _ in range(3))


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready for the docs."""
    print(f"\n{title}\n")
    for row in [headers, ["---"] * len(headers), *rows]:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
