"""What do all charts share? One look, and users' words drawn as plain text."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ..extras import needs_extra

with needs_extra("skew"):
    import matplotlib
    from matplotlib.figure import Figure

IMAGE_FORMATS = ("svg", "pdf", "png")
_STYLE = {
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "shardrank",  # The same study gives the same file.
}


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """In inches. Draw it, and call `image`, within the block."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # pyright: ignore[reportArgumentType]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer's fonts draw SVG text.
        yield Figure((width, height), layout="constrained")


def image(drawn: Figure, format: str = "svg") -> bytes:
    file = io.BytesIO()
    drawn.savefig(
        file, format=format, dpi=200, metadata={"Date": None} if format == "svg" else None
    )
    return file.getvalue()
