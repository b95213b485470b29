"""Which commands search and inspect? Each imports what it needs when it runs."""

import sys
from typing import Annotated, Any

import typer

from ...shard.errors import NoSuchDocumentError
from ...shard.scoring.options import Scoring
from ..api.content_options import field_keys
from ..api.options import RuntimeOptions
from ..api.search_options import ResultOptions
from .declare import AsJson, IndexPath, K, takes
from .opening import opened

Query = Annotated[str, typer.Argument(metavar="QUERY")]


def demo(
    query: Annotated[str | None, typer.Argument(metavar="[QUERY]")] = None,
    runtime: Annotated[str, typer.Option(help="ray or threads.")] = "ray",
) -> None:
    """Index Python's own docstrings, and compare local with global statistics.

    Example: shardrank demo "parse a date header"
    """
    from .demonstration import demo

    demo(query, runtime)


@takes(Scoring, ResultOptions, RuntimeOptions)
def search(
    path: IndexPath,
    query: Query,
    k: K = 10,
    search_after: Annotated[
        str | None, typer.Option(help="The last hit seen, as SCORE,ID from --json.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Search for one query.

    Example: shardrank search papers "tidal power" -k 5
    """
    from ..api.index import connection_of
    from ..api.results import with_notes
    from ..api.snippets import snippets
    from .output import print_hits, print_json, print_profile

    after = search_after and search_after.split(",", 1)
    with opened(path, options, one_shot=True) as index:
        hits = index.search(query, k, search_after=after, **options)
        if not hits and not index.analyze(query):
            print("The query has no terms: only stop words or punctuation.", file=sys.stderr)
        if as_json:
            print_json(with_notes(hits))
            return
        shown = options["show"] and field_keys(options["show"])
        print_hits(hits, snippets(connection_of(index), query, options, hits, shown))
    if hits.profile:
        print_profile(hits.profile)


@takes(Scoring, RuntimeOptions)
def explain(
    path: IndexPath,
    query: Query,
    doc_id: Annotated[str, typer.Argument(metavar="DOC_ID")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Show how a document's score is made.

    Example: shardrank explain papers "tidal power" 4983
    """
    from .output import print_explanation, print_json

    with opened(path, options, one_shot=True) as index:
        explanation = index.explain(query, doc_id, **options)
    (print_json if as_json else print_explanation)(explanation)


@takes(RuntimeOptions)
def stats(
    path: IndexPath,
    terms: Annotated[list[str] | None, typer.Argument(metavar="[TERMS]...")] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Show N, avgdl and df, for each shard and global.

    Example: shardrank stats papers tidal power
    """
    from .output import print_json, print_statistics

    with opened(path, options, one_shot=True) as index:
        statistics = index.stats(terms or ())
    (print_json if as_json else print_statistics)(statistics)


@takes(RuntimeOptions)
def get(
    path: IndexPath,
    ids: Annotated[list[str], typer.Argument(metavar="IDS...")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Print documents' stored fields, as a line of JSON each.

    Example: shardrank get papers 4983
    """
    from .output import print_json

    with opened(path, options, one_shot=True) as index:
        found = dict(zip(ids, index.get(ids), strict=True))
    documents = [
        {"id": key, "fields": fields} for key, fields in found.items() if fields is not None
    ]
    missing = [key for key, fields in found.items() if fields is None]
    for printed in [{"documents": documents, "missing": missing}] if as_json else documents:
        print_json(printed)
    if missing:
        raise NoSuchDocumentError(*missing[:20])


def analyze(
    words: Annotated[list[str], typer.Argument(metavar="[INDEX] TEXT")],
    analyzer: Annotated[str, typer.Option(help="Used when no index is named.")] = "english",
    stopwords: Annotated[str | None, typer.Option(help="none, or a file of words.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the terms of a text, with their positions.

    Example: shardrank analyze "getUserById v1.2.3" --analyzer code
    """
    from ...shard.analysis.analyzers import analyzer_named
    from ..api.index import Index, connection_of
    from ..api.settings import stop_words_of
    from .output import print_json, print_table

    chosen = analyzer_named(analyzer, stop_words_of(stopwords))
    if len(words) > 1:
        with Index.open(words.pop(0)) as index, connection_of(index).snapshots.newest() as commit:
            chosen = commit.settings.get_analyzer()
    placed = chosen.words(" ".join(words), overlapping=True)
    if as_json:
        print_json({"terms": [term for term, _ in placed], "positions": [at for _, at in placed]})
    elif placed:
        print_table(["term", "position"], placed)
    else:
        print("No terms: only stop words or punctuation.")


COMMANDS = [demo, search, explain, stats, get, analyze]
