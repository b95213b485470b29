"""Which commands run a service?"""

from typing import Any

from ..api.options import RuntimeOptions
from ..service.options import ServeOptions
from .declare import IndexPath, takes


@takes(ServeOptions, RuntimeOptions)
def serve(path: IndexPath, **options: Any) -> None:
    """Serve an HTTP API and a search page, until SIGTERM or Ctrl-C.

    Example: shardrank serve papers --port 8000 --replicas 2
    """
    from ..service.server import serve

    serve(path, **options)


COMMANDS = [serve]
