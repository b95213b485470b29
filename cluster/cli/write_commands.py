"""Which commands change or check an index? Each imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ...shard.errors import InputError
from ..api.options import AddOptions, BuildOptions, MemoryOptions, RuntimeOptions
from .declare import AsJson, IndexPath, takes
from .opening import opened

Inputs = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILES...", help="Files, globs, folders or s3:// URLs; - for standard input."
    ),
]


@takes(BuildOptions, RuntimeOptions)
def index(path: IndexPath, files: Inputs, as_json: AsJson = False, **options: Any) -> None:
    """Build an index.

    Example: shardrank index papers corpus.jsonl --shards 4
    """
    from ..api.index import Index
    from .output import print_json

    Index.build(path, files, **options).close()
    if as_json:
        with Index.open(path, runtime="threads", cache_dir=options["cache_dir"]) as built:
            print_json(built.stats())


@takes(AddOptions, RuntimeOptions)
def add(path: IndexPath, files: Inputs, as_json: AsJson = False, **options: Any) -> None:
    """Add documents, replacing any with the same ids.

    Example: shardrank add papers new.jsonl
    """
    from .output import print_change

    with opened(path, options, announce=True) as index:
        print_change(index.add(files, **options), as_json)


@takes(RuntimeOptions)
def delete(
    path: IndexPath,
    ids: Annotated[list[str] | None, typer.Argument(metavar="IDS...")] = None,
    ids_file: Annotated[
        Path | None, typer.Option("--ids-file", "--file", help="A file with an id on each line.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Delete documents by id.

    Example: shardrank delete papers 4983 5836
    """
    from .output import print_change

    if not ids and not ids_file:
        raise InputError("give the ids to delete, or --ids-file FILE")
    with opened(path, options, one_shot=True) as index, index.writer() as writer:
        writer.delete(ids or [])
        writer.delete(ids_file or [])
    assert writer.change
    print_change(writer.change, as_json)


@takes(MemoryOptions, RuntimeOptions)
def compact(path: IndexPath, **options: Any) -> None:
    """Merge each shard fully, dropping what is deleted.

    Example: shardrank compact papers
    """
    with opened(path, options, announce=True) as index:
        index.compact(**options)


@takes(MemoryOptions, RuntimeOptions)
def reshard(
    path: IndexPath,
    shards: Annotated[int, typer.Option(help="The new number of shards.")],
    route: Annotated[
        str | None, typer.Option(help="hash, range or field:NAME. By default, as it is.")
    ] = None,
    **options: Any,
) -> None:
    """Change the number of shards or the routing.

    Example: shardrank reshard papers --shards 8 --route range
    """
    with opened(path, options, announce=True) as index:
        index.reshard(shards, route, **options)


@takes(MemoryOptions, RuntimeOptions)
def check(path: IndexPath, as_json: AsJson = False, **options: Any) -> None:
    """Verify every checksum and the structure.

    Example: shardrank check papers
    """
    from .output import print_json

    with opened(path, options, one_shot=True) as index:
        index.check(**options)
        if as_json:
            print_json({"ok": True, "documents": len(index)})
        else:
            print(f"The index is sound: {len(index):,} documents.")


COMMANDS = [index, add, delete, compact, reshard, check]
