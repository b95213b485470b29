"""How does the user learn what is going on? On stderr, and only for work that takes a while."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

_OFTEN = 0.2
_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 15.0


@dataclass(frozen=True)
class Reporter:
    quiet: bool = False

    def say(self, message: str) -> None:
        if not self.quiet:
            print(message, file=sys.stderr, flush=True)

    def point_out_self_hits(self, count: int, queries: int) -> None:
        if count >= max(2, _OFTEN * queries):
            self.say(
                f"The top hit has its query's id for about {count / queries:.0%} of the queries. "
                "If the queries are in the corpus, give --exclude-self."
            )

    @contextmanager
    def progress(self, doing: str, total: int | None) -> Iterator[Callable[[int], None]]:
        """Yields a function that takes the amount of work just done."""
        done, due, bar = 0, time.monotonic() + _QUIET_SECONDS, None
        with ExitStack() as cleanup:

            def advance(amount: int) -> None:
                nonlocal done, due, bar
                done += amount
                if bar is None and not self.quiet and time.monotonic() > due:
                    bar = cleanup.enter_context(_bar(doing, total))
                    if bar is None:  # A log gets a line now and then.
                        self.say(f"{doing}: {done / total:.0%}" if total else f"{doing}: {done:,}")
                        due = time.monotonic() + _SECONDS_BETWEEN_LINES
                if bar:
                    bar(done)

            yield advance


@contextmanager
def _bar(doing: str, total: int | None) -> Iterator[Callable[[int], None] | None]:
    if not sys.stderr.isatty() and "ipykernel" not in sys.modules:
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    # A notebook shows stderr as a terminal does, with no widgets needed.
    console = Console(stderr=True, force_terminal=True, force_jupyter=False)
    with Progress(console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(doing, total=total)
        yield lambda done: progress.update(
            task, completed=done, description=doing if total else f"{doing}: {done:,}"
        )
