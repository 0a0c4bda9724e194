"""Draws where a weapon hits."""

from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

FirstHits = Callable[[NDArray[np.float64]], NDArray[np.float64]]

_SAMPLES = 91  # along a side
_SEARCHED = 36.0  # blocks: the widest area, and a hitbox
_VIEWS = (
    ("From above", "right", "ahead", [(1, 0, 0), (0, 0, -1)]),
    ("From the side", "ahead", "up", [(0, 0, -1), (0, 1, 0)]),
)


def draw_reach(file: BinaryIO, title: str, first_hits: FirstHits) -> None:
    """Writes a PNG of where, about a fighter at the origin, a dummy must stand to be hit."""
    from matplotlib.figure import Figure

    coarse = _times(first_hits, _SEARCHED)
    reached = np.abs(np.linspace(-_SEARCHED, _SEARCHED, _SAMPLES)[np.argwhere(coarse >= 0)[:, 1:]])
    side = reached.max(initial=1) + 1.5
    times = _times(first_hits, side)
    hit = times[times >= 0] if np.any(times >= 0) else np.zeros(1)

    figure = Figure((10, 4.8), layout="constrained")
    figure.suptitle(title, parse_math=False)
    panels: Any = figure.subplots(1, 2)
    for panel, shown, (name, across, up, _) in zip(panels, times, _VIEWS, strict=True):
        limits: Any = {"extent": (-side, side) * 2, "vmin": hit.min(), "vmax": hit.max() + 1e-3}
        image = panel.imshow(shown.T, origin="lower", interpolation="nearest", **limits)
        panel.plot(0, 0, "o", color="crimson", markeredgecolor="white")
        panel.set(title=name, xlabel=f"blocks {across}", ylabel=f"blocks {up}")
        panel.grid(alpha=0.3)
    figure.colorbar(image, ax=panels, label="seconds until a dummy standing there is hit")
    figure.savefig(file, format="png", dpi=110)


def _times(first_hits: FirstHits, side: float) -> NDArray[np.float64]:
    """Returns `[view, across, up]` over squares that reach `side` from the fighter."""
    steps = np.stack(np.meshgrid(*[np.linspace(-side, side, _SAMPLES)] * 2, indexing="ij"), axis=-1)
    places = np.array([steps @ axes for *_, axes in _VIEWS])
    return first_hits(places.reshape(-1, 3)).reshape(places.shape[:-1])
