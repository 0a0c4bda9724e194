"""The rule on loss: what a write cannot carry stops it, unless the user has allowed that."""

import warnings

from pipelines.support.errors import LossWarning
from pipelines.voxels.boxes import Cell

_MOST_CAUSES, _MOST_CELLS = 6, 4


class Losses:
    """Gathers what a write would lose, before any of it is published.

    Attributes:
        remarks: What is written, but may not be quite what was meant. It only warns.
    """

    def __init__(self) -> None:
        self._cells: dict[tuple[str, str], list[Cell]] = {}
        self.remarks: list[str] = []

    def __len__(self) -> int:
        return sum(map(len, self._cells.values()))

    def add(self, what: str, cell: Cell, why: str) -> None:
        self._cells.setdefault((what, why), []).append(cell)

    def check(self, allow_loss: bool) -> None:
        if self._cells and not allow_loss:
            raise ValueError(
                f"it would lose {self._describe()}; --allow-loss (allow_loss=True) writes all else"
            )

    def warn(self, stacklevel: int) -> None:
        lost = [f"left out, as allowed: {self._describe()}"] if self._cells else []
        for message in (*lost, *self.remarks):
            warnings.warn(message, LossWarning, stacklevel=stacklevel + 1)

    def _describe(self) -> str:
        causes = [
            f"{what} at {_some_cells(cells)}, since {why}"
            for (what, why), cells in self._cells.items()
        ]
        others = sum(map(len, list(self._cells.values())[_MOST_CAUSES:]))
        return "; ".join(causes[:_MOST_CAUSES]) + (f"; and {others:,} more" if others else "")


def _some_cells(cells: list[Cell]) -> str:
    others = len(cells) - _MOST_CELLS
    listed = ", ".join(map(str, sorted(cells)[:_MOST_CELLS]))
    return listed + (f" and {others:,} more cells" if others > 0 else "")
