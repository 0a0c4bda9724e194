"""The jobs that only read a saved world: they look at it a tile at a time."""

import collections
import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from numpy.typing import ArrayLike

from pipelines.formats.opening import (
    BlockSources,
    Location,
    definition_paths,
    existing,
    nothing_loaded,
)
from pipelines.formats.source import Source
from pipelines.saves.opening import open_source
from pipelines.saves.workers import check_workers, starting_workers
from pipelines.support.work import Progress, collector_paused
from pipelines.voxels.boxes import CellBox, Column, as_corners, tiles_of
from pipelines.voxels.contents import Contents, warn_of_damage, warn_of_unknown

TILE_SIZE = 512

Finding = TypeVar("Finding")
Corners = tuple[ArrayLike, ArrayLike]


class ScannedTile(NamedTuple):
    """A tile as it was read. Its `box` has the whole height, and is not cut to the job's box."""

    contents: Contents
    box: CellBox
    floor: int | None


@dataclasses.dataclass(frozen=True)
class Look(Generic[Finding]):
    """What a job reads of each tile, and what it makes of that. It can be pickled."""

    at: Callable[[ScannedTile], Finding]
    with_light: bool = False
    with_halo: bool = False


class _Seen(NamedTuple):
    damage: list[str]
    unknown: collections.Counter[str]
    lacks: dict[str, str]


@dataclasses.dataclass(frozen=True)
class _TileTask(Generic[Finding]):
    source: Source
    tile: CellBox
    within: CellBox
    look: Look[Finding]

    def __call__(self) -> tuple[list[Finding], _Seen]:
        with collector_paused():
            loader, halo = self.source.loader(self.look.with_light), self.source.halo
            loader.load(self.tile.widened(halo * self.look.with_halo).overlap(self.within))
            contents, floor = loader.contents, self.source.floor
            seen = _Seen(list(contents.warnings), contents.count_unknown(self.tile), contents.lacks)
            if not contents.store.sections_in(self.tile):
                return [], seen
            floor = None if floor is None else max(floor, self.within.low[1])
            return [self.look.at(ScannedTile(contents, self.tile, floor))], seen


@dataclasses.dataclass
class Scan:
    """Reads some dimensions of a save within a box.

    Attributes:
        damage: What was left out so far, in order and each once.
        unknown: The names without a definition so far, with their cells.
    """

    path: Location
    sources: Sequence[Source]
    box: CellBox
    workers: int | None
    scheduler: str | None
    progress: Progress
    damage: dict[str, None] = dataclasses.field(default_factory=dict)
    unknown: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    _lacks: dict[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(
        cls,
        path: Location,
        blocks: BlockSources,
        box: Corners | None,
        skip_damaged: bool,
        workers: int | None,
        scheduler: str | None,
        progress: Progress,
    ) -> "Scan":
        """Checks a user's arguments, and opens the dimension that `World.open` would."""
        check_workers(workers, scheduler)
        # Workers may have another working folder.
        definitions = [each.absolute() for each in definition_paths(blocks)]
        source = open_source(existing(path).absolute(), definitions, skip_damaged)
        return cls(path, [source], as_corners(box), workers, scheduler, progress)

    @contextlib.contextmanager
    def findings(self, look: Look[Finding]) -> Iterator[Iterator[Finding]]:
        """Gives what is made of each tile that has cells, in order. Having none is an error."""
        tasks = [
            task
            for source in self.sources
            for region in sorted(source.regions())
            for task in self._tasks_of(source, region, look)
        ]
        # Tiles do not run in threads, which would only contend for the GIL. Reading uses all cores.
        with starting_workers(min(self.workers or 1, len(tasks)), self.scheduler) as pool:
            yield self._gather(pool.run(tasks), len(tasks))

    def warn(self, *, of_unknown: bool) -> None:
        """Tells the caller of a public function what was left out, and what was not defined."""
        warn_of_damage(self.damage, stacklevel=3)
        warn_of_unknown(self.unknown if of_unknown else {}, stacklevel=3, lacks=self._lacks)

    def _tasks_of(
        self, source: Source, region: Column, look: Look[Finding]
    ) -> list[_TileTask[Finding]]:
        tiles = list(filter(self.box.meets, tiles_of(source.region_box(region), TILE_SIZE)))
        near = source.near(region) if tiles else source
        return [_TileTask(near, tile, self.box, look) for tile in tiles]

    def _gather(
        self, results: Iterator[tuple[list[Finding], _Seen]], total: int
    ) -> Iterator[Finding]:
        has_cells = False
        self.progress(0, total)
        for done, (findings, seen) in enumerate(results, 1):
            self.damage.update(dict.fromkeys(seen.damage))
            self.unknown.update(seen.unknown)
            self._lacks.update(seen.lacks)
            has_cells |= bool(findings)
            yield from findings
            self.progress(done, total)
        if not has_cells:
            raise nothing_loaded(self.path, self.box, list(self.damage))
