"""`find_blocks`: lists the cells of a saved world that hold a block."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.opening import BlockSources, Location
from pipelines.formats.patterns import Wanted, flags_of, refuse_misspelt
from pipelines.saves.scans import Corners, Look, Scan, ScannedTile
from pipelines.support.files import check_destination, replacing
from pipelines.support.work import Progress, silent
from pipelines.voxels.colours import shown_name

_Found = tuple[NDArray[np.int32], NDArray[np.uint16], list[str]]


def find_blocks(
    path: Location,
    wanted: Wanted,
    out: Location | None = None,
    *,
    blocks: BlockSources = None,
    box: Corners | None = None,
    skip_damaged: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> dict[str, int]:
    """Finds the cells of a block in a saved world of any size, and writes them as a table.

    Args:
        path: Anything that `World.open` takes.
        wanted: What to look for, as for `World.find`.
        out: A `.csv` or `.parquet` file, which gets the columns `x`, `y`, `z` and `block`. Without
            one the cells are only counted.
        blocks: Block definitions, as for `World.open`.
        box: Two corners, to read only the cells between them.
        skip_damaged: As for `World.open`.
        workers: As for `relight_world`.
        scheduler: As for `relight_world`.
        progress: Is called with the number of tiles done and their total.

    Returns:
        The number of cells of each state that was found, commonest first.
    """
    from pipelines.formats import cell_tables  # pyarrow takes a while to import

    target = None if out is None else Path(out).expanduser()
    if target:
        check_destination(target, (".csv", ".parquet"))
    scan = Scan.of(path, blocks, box, skip_damaged, workers, scheduler, progress)
    rules = scan.sources[0].loader(with_light=False).contents.rules
    flags_of(wanted, [], rules)  # which refuses a state that cannot be, before the work
    counts, seen = collections.Counter[str](), set[str]()

    def counting(parts: Iterator[_Found]) -> Iterator[_Found]:
        for cells, ids, names in parts:
            seen.update(name.partition("[")[0] for name in names)
            for name, count in zip(names, np.bincount(ids).tolist(), strict=False):
                counts[name] += count
            yield cells, ids, names
        refuse_misspelt(wanted, seen, rules)

    with scan.findings(Look(functools.partial(_find, wanted))) as parts:
        if target is None:
            collections.deque(counting(parts), maxlen=0)
        else:
            is_csv = target.suffix.lower() == ".csv"
            write = cell_tables.write_csv if is_csv else cell_tables.write_parquet
            with replacing(target) as file:
                write(file, counting(parts))
    scan.warn(of_unknown=False)
    return dict((+counts).most_common())


def _find(wanted: Wanted, piece: ScannedTile) -> _Found:
    contents = piece.contents
    cells, ids = contents.find_cells(flags_of(wanted, contents.blocks, contents.rules), piece.box)
    names = [str(block) if block.properties else shown_name(block) for block in contents.blocks]
    return cells, ids, names
