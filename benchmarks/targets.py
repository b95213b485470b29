"""Compare with the peers on debdocs and on ten times that, and set the ratios beside the targets."""

from pathlib import Path

from common import CORES, KS, print_table
from compare import OURS, ByEngine, Comparison, build_command, compare, of_peers, peer_arguments
from matplotlib.figure import Figure

BUDGET_MEGABYTES = 512


def judged(figure: float, target: float, form: str = "{:.2f}x", at_most: bool = False) -> str:
    is_met = figure <= target if at_most else figure >= target
    aim = form.replace(".2f", "g").format(target) + (" or less" if at_most else "")
    return f"{form.format(figure)} ({'meets' if is_met else '**misses**'} {aim})"


def column(comparison: Comparison, is_large: bool) -> dict[str, str]:
    cells, (took, sizes, whole, peak) = {}, comparison.builds
    for (name, k), speeds in comparison.speeds.items():
        target = 2 if is_large or name == "long" else 3
        cells[f"Retrieval, {name}, k = {k}"] = judged(speeds[OURS] / max(of_peers(speeds)), target)
    ratio = min(of_peers(took)) / (whole if is_large else took[OURS])
    cells["`--lean` indexing"] = judged(ratio, 2) + (", whole command" if is_large else ", Ray up")
    if "lucene" in sizes:
        cells["`--lean` size, beside Lucene's"] = judged(
            sizes[OURS] / sizes["lucene"], 1.25, at_most=True
        )
    if is_large:
        cells["Peak memory of a build"] = judged(peak / 1000, 4, "{:.2f} GB", at_most=True)
    return cells


def working_memory(work: Path, corpus: Path) -> float:
    """What a build within the budget takes beyond one of a few documents, in MiB."""
    few, folder, budget = work / "few.jsonl", work / "budgeted", f"--memory={BUDGET_MEGABYTES}MB"
    with corpus.open("rb") as lines:
        few.write_bytes(b"".join(lines.readlines(1 << 20)))
    idle, peak = (
        build_command(folder, source, budget, f"--shards={CORES}")[1] for source in (few, corpus)
    )
    return (peak - idle) * 1e6 / 2**20


def draw(path: Path, speeds: dict[tuple[str, int], ByEngine]) -> None:
    """A panel of bars for each cell."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(len(KS), len(speeds) // len(KS), squeeze=False).T.flat
    for panel, ((queries, k), engines) in zip(panels, speeds.items(), strict=True):
        colours = ["#1f6fb2" if name == OURS else "#b8bec6" for name in engines]
        panel.bar_label(
            panel.barh(list(engines), engines.values(), color=colours), fmt="{:,.0f}", padding=3
        )
        panel.set(
            title=f"{queries} queries, k = {k}", xticks=[], xlim=(0, 1.3 * max(engines.values()))
        )
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle("Queries a second, on 2 cores")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = peer_arguments(__doc__)
    parser.set_defaults(times=10)
    parser.add_argument("--chart", type=Path, help="also draw debdocs' speeds, as SVG or PNG")
    args = parser.parse_args()
    if args.corpus or not args.peers or args.times < 2:
        parser.error("the targets need peers and debdocs at two sizes; use `make bench-compare`")
    results = {}
    for name, times in ("debdocs", 1), (f"debdocs x{args.times}", args.times):
        args.times = times
        print(f"\n## {name}", flush=True)
        results[name] = compare(args)
    small, large = results.values()
    columns = [column(small, is_large=False), column(large, is_large=True)]
    columns[1][f"Working memory, with `--memory {BUDGET_MEGABYTES}MB`"] = judged(
        working_memory(args.work, large.corpus), BUDGET_MEGABYTES, "{:.0f} MB", at_most=True
    )
    rows = ([name, *(cells.get(name, "") for cells in columns)] for name in columns[1])
    print_table("## Against the fastest peer", ["", *results], rows)
    if args.chart:
        draw(args.chart, small.speeds)


if __name__ == "__main__":
    main()
