"""Index and search one corpus with shardrank and its peers, side by side, and print the ratios."""

import argparse
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import psutil
from common import (
    CORES,
    KS,
    arguments,
    best_of_three,
    fresh_index,
    megabytes,
    prepare,
    print_table,
    read_queries,
    run_watched,
    seconds,
    warm_ray,
)
from peer_runs import PEERS, Peer

from shardrank.cluster import Index

OURS = "shardrank"
ByEngine = dict[str, float]


class Builds(NamedTuple):
    seconds: ByEngine  # shardrank's with Ray already up
    megabytes: ByEngine
    whole_seconds: float  # of shardrank's command
    peak_megabytes: float


class Comparison(NamedTuple):
    corpus: Path
    builds: Builds
    speeds: dict[tuple[str, int], ByEngine]  # for each query set and k


def of_peers(figures: ByEngine) -> list[float]:
    return [figure for name, figure in figures.items() if name != OURS]


def build_command(folder: Path, corpus: Path, *options: str) -> tuple[float, float]:
    shutil.rmtree(folder, ignore_errors=True)
    return run_watched("index", folder, corpus, "--lean", *options)


def compare_builds(
    folder: Path, corpus: Path, peers: list[Peer], args: argparse.Namespace
) -> Builds:
    shards = args.shards or None
    fresh_index(folder, ["compiles the kernels"], runtime="threads").close()
    whole, peak = build_command(folder, corpus, *[f"--shards={shards}"] * bool(shards))
    with warm_ray(folder.parent):
        times = [
            seconds(lambda: fresh_index(folder, corpus, lean=True, shards=shards).close())
            for _ in range(3 if args.times == 1 else 1)
        ]
    took = {peer.name: peer.index(args.reuse) for peer in peers} | {OURS: min(times)}
    sizes = {peer.name: megabytes(peer.folder) for peer in peers} | {OURS: megabytes(folder)}
    rows = [
        [name, f"{took[name]:.2f}", f"{took[name] / took[OURS]:.2f}x", f"{sizes[name]:.0f}"]
        for name in took
    ]
    print_table("Indexing, with Ray already up", ["", "seconds", "shardrank's speed", "MB"], rows)
    print(f"\nshardrank's first build on that Ray: {times[0]:.2f} s.")
    print(f"Its whole command: {whole:.2f} s, and {peak:,.0f} MB at the peak in all processes.")
    return Builds(took, sizes, whole, peak)


def compare_searches(
    index: Index, query_sets: dict[str, tuple[Path, int]], peers: list[Peer]
) -> dict[tuple[str, int], ByEngine]:
    opening, rows, cells = seconds(index.search, "warm"), [], {}
    for name, (path, limit) in query_sets.items():
        queries, theirs = read_queries(path, limit), {p.name: p.speeds(path, limit) for p in peers}
        for k in KS:
            first = len(queries) / seconds(index.search_batch, queries, k)
            speed = len(queries) / best_of_three(index.search_batch, queries, k)
            # PISA drops letters beyond ASCII, and finding nothing is quick.
            least = index.search_batch(queries, k).num_rows / 2
            speeds = {p: runs[k].speed for p, runs in theirs.items() if runs[k].hits >= least}
            cells[name, k] = speeds | {OURS: speed}
            ratio = f"**{speed / max(speeds.values()):.2f}x**" if speeds else ""
            figures = (f"{speeds[p]:,.0f}" if p in speeds else "finds too little" for p in theirs)
            rows.append([f"{name}, {k}", *figures, f"{first:,.0f}", f"{speed:,.0f}", ratio])
    headers = ["queries, k", *(peer.name for peer in peers), f"{OURS}, first pass", OURS]
    print_table("Queries a second", [*headers, "against the fastest"], rows)
    memory = (psutil.Process(replica.pid).memory_info() for replica in index.status())
    print(f"\nStarting Ray and the actors, and a first query: {opening:.1f} s.")
    print(f"Private memory of the actors: {sum(m.rss - m.shared for m in memory) / 1e6:,.0f} MB.")
    return cells


def compare(args: argparse.Namespace) -> Comparison:
    corpus, query_sets = prepare(args)
    if "lucene" in args.peers and not shutil.which("micromamba"):
        sys.exit(
            "Lucene is installed by micromamba. Get that, or choose --peers pisa tantivy bm25s."
        )
    peers = [Peer(name, args.work, corpus) for name in PEERS if name in args.peers]
    folder = args.work / f"{corpus.stem}-{OURS}"
    builds = compare_builds(folder, corpus, peers, args)
    with Index.open(folder, quiet=True) as index:
        return Comparison(corpus, builds, compare_searches(index, query_sets, peers))


def peer_arguments(description: str | None) -> argparse.ArgumentParser:
    parser = arguments(description)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--shards", type=int, default=CORES, help="0 lets shardrank choose")
    parser.add_argument(
        "--reuse", action="store_true", help="keep the peers' indexes and their times"
    )
    return parser


if __name__ == "__main__":
    compare(peer_arguments(__doc__).parse_args())
