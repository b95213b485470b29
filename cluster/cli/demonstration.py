"""What do shard-local statistics do to a ranking? Shown on text that every machine has."""

import ast
import sysconfig
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

from ..api.index import Index
from .output import print_statistics, print_table

_PACKAGES = (
    "asyncio",
    "email",
    "http",
    "importlib",
    "logging",
    "multiprocessing",
    "unittest",
    "xml",
)
_QUERY = "send a message to the socket"


def demo(query: str | None = None, runtime: str = "ray") -> None:
    """Index the standard library's docstrings, a package to a shard, and rank a query both ways."""
    query = query or _QUERY
    options = {"shards": len(_PACKAGES), "route": "field:package", "runtime": runtime}
    with (
        tempfile.TemporaryDirectory() as folder,
        Index.build(folder, _docstrings(), **options) as index,
    ):
        print(f"\nEach shard holds one package: {', '.join(_PACKAGES)}.")
        print_statistics(index.stats(query))
        exact, local = index.search(query, k=1000), index.search(query, stats="local")

    true_ranks = {hit.id: hit.rank for hit in exact}
    rows = (
        [
            ours.rank,
            ours.id,
            f"{ours.score:.2f}",
            theirs.id,
            f"{theirs.score:.2f}",
            true_ranks.get(theirs.id, ">1000"),
        ]
        for ours, theirs in zip(exact, local, strict=False)
    )
    print(f"\nQuery: {query!r}")
    headers = ["rank", "global statistics", "score", "local statistics", "score", "global rank"]
    print_table(headers, rows, left=(1, 3))
    kept = sum(true_ranks.get(hit.id, 1001) <= len(local) for hit in local)
    print(
        f"\nLocal statistics keep {kept} of the top {len(local)}. A word that is common on a shard counts "
        "for little there,\nand for much on the others. The global ranking is the same for any layout."
    )


def _docstrings() -> Iterator[dict[str, str]]:
    library = Path(sysconfig.get_path("stdlib"))
    for package in _PACKAGES:
        found = {}
        for path in sorted((library / package).rglob("*.py")):
            module = ".".join(path.relative_to(library).with_suffix("").parts)
            with warnings.catch_warnings(action="ignore"):
                found.update(
                    _documented(ast.parse(path.read_bytes()), module.removesuffix(".__init__"))
                )
        yield from ({"id": name, "text": text, "package": package} for name, text in found.items())


def _documented(
    node: ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef, name: str
) -> Iterator[tuple[str, str]]:
    if text := ast.get_docstring(node):
        yield name, text
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _documented(child, f"{name}.{child.name}")
