"""What does the grid of k1 and b look like?"""

from typing import TYPE_CHECKING

import numpy as np

from .figures import figure, image

if TYPE_CHECKING:
    from .tune import Tuning

_MOST_LABELLED_CELLS = 300


def heat_map(tuning: "Tuning", format: str) -> bytes:
    k1s, bs, values = tuning.matrix()
    size = min(max(2.5 + 0.45 * len(bs), 4.5), 12), min(1.5 + 0.24 * len(k1s), 12)
    with figure(*size) as drawn:
        axes = drawn.subplots()
        cells = axes.pcolormesh(range(len(bs)), range(len(k1s)), values, cmap="viridis")
        drawn.colorbar(cells, label=tuning.measure)
        axes.set_xticks(range(len(bs)), [f"{b:g}" for b in bs])
        axes.set_yticks(range(len(k1s)), [f"{k1:g}" for k1 in k1s])
        axes.set(xlabel="b", ylabel="k1", title=f"{tuning.measure} on {tuning.queries:,} queries")
        for row, of_row in enumerate(
            values.tolist() if values.size <= _MOST_LABELLED_CELLS else []
        ):
            for place, value in enumerate(of_row):
                colour = "black" if value > values.min() + 0.6 * np.ptp(values) else "white"
                axes.text(
                    place, row, f"{value:.3f}", color=colour, size=7, ha="center", va="center"
                )
        x, y = bs.index(tuning.b) - 0.5, k1s.index(tuning.k1) - 0.5
        axes.plot([x, x + 1, x + 1, x, x], [y, y, y + 1, y + 1, y], color="#d62728", clip_on=False)
        return image(drawn, format)
