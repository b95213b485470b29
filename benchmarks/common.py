"""What do all benchmarks share? The corpus, the query sets, timing and printing."""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil

from shardrank.cluster import Index

HERE = Path(__file__).parent
SHARED = Path(os.environ.get("SHARDRANK_SHARED", HERE.parents[1] / "shared"))
CORES = 2
KS = (10, 1000)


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


def print_rows(title: str, rows: dict[str, str]) -> None:
    print_table(title, ["", "measured"], rows.items())


def speeds_in_turn(
    count: int, actions: dict[str, Callable[[], object]], rounds: int = 3
) -> dict[str, float]:
    """Queries a second for each action: warm, best of several rounds, with the actions interleaved."""
    times = [{name: seconds(action) for name, action in actions.items()} for _ in range(rounds + 1)]
    return {name: count / min(taken[name] for taken in times[1:]) for name in actions}


def fresh_index(folder: Path, corpus: object, **options: object) -> Index:
    shutil.rmtree(folder, ignore_errors=True)
    return Index.build(folder, corpus, **{"shards": CORES, "quiet": True, **options})


def warm_ray(work: Path) -> Index:
    """Keeps Ray up while it is open, with workers that have loaded the kernels."""
    return fresh_index(work / "warm", (f"word {n} " * 100 for n in range(20_000)))


def run_watched(*arguments: object) -> tuple[float, float]:
    """A command's seconds, and the peak of all its processes' memory in MB, mapped files aside."""
    start, peak = time.perf_counter(), 0
    program = [sys.executable, "-m", "shardrank.cluster", *map(str, arguments)]
    command = psutil.Popen(program, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(lambda: (command.communicate()[1], time.perf_counter()))
        while not wait([ended], timeout=0.2).done:
            with contextlib.suppress(psutil.Error):
                family = (process.memory_info() for process in [command, *command.children(True)])
                peak = max(peak, sum(memory.rss - memory.shared for memory in family))
    messages, end = ended.result()
    if command.returncode:
        sys.exit(f"shardrank {arguments[0]} failed:\n{messages}")
    return end - start, peak / 1e6
