"""Index and search one corpus with shardrank and its peers, side by side, and print the ratios."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
from common import (
    CORES,
    HERE,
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

from shardrank.cluster import Index

PEERS = ("lucene", "pisa", "tantivy", "bm25s")
KS = (10, 1000)


class Peer:
    """Runs in a process of its own for each step, so that only one engine is busy at a time."""

    def __init__(self, name: str, work: Path, corpus: Path) -> None:
        self.name, self.work, self.corpus = name, work, corpus
        self.folder = work / f"{corpus.stem}-{name}"
        self._timing = self.folder.with_suffix(".seconds")

    def index(self, reuse: bool) -> float:
        if not (reuse and self._timing.exists()):
            shutil.rmtree(self.folder, ignore_errors=True)
            (figure,) = self._run("index", [self.corpus], 0)
            self._timing.write_text(str(figure["index_s"]))
        return float(self._timing.read_text())

    def speeds(self, queries: Path, limit: int) -> dict[int, float]:
        figures = self._run("search", [queries], limit)
        return {k: max(figure["qps"] for figure in figures if figure["k"] == k) for k in KS}

    def _run(self, action: str, files: list[Path], limit: int) -> list[dict[str, float]]:
        command = [
            sys.executable,
            HERE / "peers.py",
            self.name,
            action,
            self.folder,
            *files,
            f"--limit={limit}",
        ]
        if self.name == "lucene":
            command = [*self._lucene(), str(limit), *(files if action == "search" else [])]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            sys.exit(f"{self.name} failed:\n{done.stderr[-2000:]}")
        return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]

    def _lucene(self) -> list[object]:
        """conda-forge's OpenSearch brings Lucene and a JVM that suits it."""
        home, tsv = self.work / "opensearch", self.work / f"{self.corpus.stem}.tsv"
        if not home.exists():
            subprocess.run(
                ["micromamba", "create", "-yqp", home, "-c", "conda-forge", "opensearch"],
                check=True,
            )
        if not self.folder.exists():
            with self.corpus.open("rb") as lines, tsv.open("w", encoding="utf-8") as out:
                for doc in map(json.loads, lines):
                    out.write(
                        f"{doc['_id']}\t{' '.join((doc['title'] + ' ' + doc['text']).split())}\n"
                    )
        java = [
            home / "lib/jvm/bin/java",
            "-XX:MaxRAMPercentage=60",
            "--add-modules",
            "jdk.incubator.vector",
        ]
        return [
            *java,
            "-cp",
            f"{home}/libexec/opensearch/lib/*",
            HERE / "LuceneBench.java",
            self.folder,
            tsv,
        ]


def build_times(folder: Path, corpus: Path, repeats: int) -> tuple[float, float, list[float]]:
    """The whole command with its peak memory, and then builds with Ray already up."""
    fresh_index(folder, ["compiles the kernels"], runtime="threads").close()
    shutil.rmtree(folder)
    whole, peak = run_watched("index", folder, corpus, "--lean", f"--shards={CORES}")
    with warm_ray(folder.parent):
        times = [
            seconds(lambda: fresh_index(folder, corpus, lean=True).close()) for _ in range(repeats)
        ]
    return whole, peak, times


def private_megabytes(index: Index) -> float:
    memory = (psutil.Process(replica.pid).memory_info() for replica in index.status())
    return sum(info.rss - info.shared for info in memory) / 1e6


def draw(path: Path, speeds: dict[str, dict[str, float]]) -> None:
    """A panel of bars for each cell."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(len(KS), len(speeds) // len(KS), squeeze=False).T.flat
    for panel, (cell, engines) in zip(panels, speeds.items(), strict=True):
        colours = ["#1f6fb2" if name == "shardrank" else "#b8bec6" for name in engines]
        panel.bar_label(
            panel.barh(list(engines), engines.values(), color=colours), fmt="{:,.0f}", padding=3
        )
        panel.set(title=cell, xticks=[], xlim=(0, 1.3 * max(engines.values())))
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle("Queries a second, on 2 cores")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument(
        "--reuse", action="store_true", help="keep the peers' indexes and their times"
    )
    parser.add_argument("--chart", type=Path, help="also draw the speeds, as SVG or PNG")
    args = parser.parse_args()
    corpus, query_sets = prepare(args)
    if "lucene" in args.peers and not shutil.which("micromamba"):
        sys.exit(
            "Lucene is installed by micromamba. Get that, or choose --peers pisa tantivy bm25s."
        )
    peers = [Peer(name, args.work, corpus) for name in PEERS if name in args.peers]
    folder = args.work / f"{corpus.stem}-shardrank"

    whole, peak, times = build_times(folder, corpus, 3 if args.times == 1 else 1)
    ours, size = min(times), megabytes(folder)
    rows = [["shardrank, Ray already up", f"{ours:.2f}", "", f"{size:.0f}", ""]]
    rows += [
        ["shardrank, first build on that Ray", f"{times[0]:.2f}", "", "", ""],
        ["shardrank, whole command", f"{whole:.2f}", "", "", ""],
    ]
    for peer in peers:
        took, theirs = peer.index(args.reuse), megabytes(peer.folder)
        rows.append(
            [
                peer.name,
                f"{took:.2f}",
                f"{took / ours:.2f}x",
                f"{theirs:.0f}",
                f"{size / theirs:.2f}x",
            ]
        )
    print_table("Indexing", ["", "seconds", "shardrank's speed", "MB", "shardrank's size"], rows)

    print(f"\nPeak memory of shardrank's whole command, all processes: {peak:,.0f} MB.")

    with Index.open(folder, quiet=True) as index:
        opening, rows, cells = seconds(index.search, "warm"), [], {}
        for name, (path, limit) in query_sets.items():
            queries, theirs = (
                read_queries(path, limit),
                [peer.speeds(path, limit) for peer in peers],
            )
            for k in KS:
                first = len(queries) / seconds(index.search_batch, queries, k)
                speed = len(queries) / best_of_three(index.search_batch, queries, k)
                speeds = [figures[k] for figures in theirs]
                cells[f"{name} queries, k = {k}"] = dict(
                    zip([*(p.name for p in peers), "shardrank"], [*speeds, speed], strict=True)
                )
                ratio = f"**{speed / max(speeds):.2f}x**" if speeds else ""
                rows.append(
                    [f"{name}, {k}", *(f"{s:,.0f}" for s in [*speeds, first, speed]), ratio]
                )
        headers = [
            "queries, k",
            *(peer.name for peer in peers),
            "shardrank, first pass",
            "shardrank",
            "against the fastest",
        ]
        print_table("Queries a second", headers, rows)
        print(f"\nStarting Ray and the actors, and a first query: {opening:.1f} s.")
        print(f"Private memory of the actors: {private_megabytes(index):,.0f} MB.")
    if args.chart:
        draw(args.chart, cells)


if __name__ == "__main__":
    main()
