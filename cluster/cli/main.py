"""How does the `shardrank` command start, and how does it end when something is wrong?"""

import gc
import os
import signal
import sys
import warnings

import typer

from ...shard.errors import ShardrankError
from . import batch_commands, read_commands, serve_commands, study_commands, write_commands
from .declare import Command, as_command

_GROUPS = (write_commands, read_commands, batch_commands, study_commands, serve_commands)


def make_app() -> typer.Typer:
    app = typer.Typer(
        help="A sharded BM25 search cluster, exact at any shard count.\n\nExample: shardrank demo",
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,  # Plain help appears in half the time.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for function in (function for group in _GROUPS for function in group.COMMANDS):
        app.command(cls=Command)(as_command(function))
    return app


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as for Ctrl-C.
    warnings.formatwarning = lambda message, *_: f"warning: {message}\n"
    gc.set_threshold(50_000)  # Imports make many objects and no garbage.
    try:
        code = make_app()(standalone_mode=False)
    except (KeyboardInterrupt, typer.Abort):
        code = 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    except OSError as error:
        code = _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ShardrankError as error:
        code = _fail(str(error))
    except typer.TyperException as error:
        code = (
            _fail(error.format_message(), 2) if len(sys.argv) > 1 else print(error.format_message())
        )
    if code == 130:
        print("Interrupted.", file=sys.stderr)
    gc.freeze()  # The process is ending; a last collection would only delay that.
    sys.exit(code)


def _fail(message: str, code: int = 1) -> int:
    from .output import printable

    print(f"error: {printable(message)}", file=sys.stderr)
    return code
