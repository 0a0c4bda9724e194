"""One region's share of the job: what a worker is asked, and what it answers."""

from __future__ import annotations

import abc
import collections
import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from jaxcore import LightTable
from pipelines.formats.source import Source
from pipelines.saves.files import write_temporary
from pipelines.support.work import collector_paused
from pipelines.voxels.boxes import Box, Column, box_at
from pipelines.voxels.contents import Contents, describe_unknown
from pipelines.voxels.light_table import pack_light_table

SomeSource = TypeVar("SomeSource", bound=Source)


@dataclasses.dataclass
class RelightReport:
    """What `relight_world` did. In a store, a shard counts as a chunk.

    Attributes:
        regions: The number of regions.
        resumed: Of those, the ones that an earlier run had finished.
        lit: Chunks that now hold fresh light.
        changed: Of those, the ones that did not hold just that before.
        rim: Of those lit, the ones with an unknown neighbour, marked for the game to finish.
        unfinished: Chunks that the game has not finished generating, left as they were.
        too_old: Chunks of Minecraft 1.13 or older, whose light rules differ, left as they were.
        damaged: What could not be read, with the cause. It is carried over as it was.
        unknown_blocks: The names that have no definition, and their numbers of cells.
        lost_on_upgrade: Of those lit, the ones that are so much older than the save's game that it
            will discard their light when it loads them, and light them itself.
        passed_over: What belongs to the world and was not lit, each with the reason.
        notes: Oddities that the game warns of and goes past, as the job did.
    """

    regions: int = 0
    resumed: int = 0
    lit: int = 0
    changed: int = 0
    rim: int = 0
    unfinished: int = 0
    too_old: int = 0
    damaged: list[str] = dataclasses.field(default_factory=list)
    unknown_blocks: dict[str, int] = dataclasses.field(default_factory=dict)
    lost_on_upgrade: int = 0
    passed_over: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)

    def _add(self, other: RelightReport) -> None:
        for name, value in vars(other).items():
            if name == "unknown_blocks":
                self._add_unknown(value)
            else:
                setattr(self, name, getattr(self, name) + value)

    def _add_unknown(self, counts: Mapping[str, int]) -> None:
        total = collections.Counter(self.unknown_blocks) + collections.Counter(counts)
        self.unknown_blocks = dict(total.most_common())


class Settings(NamedTuple):
    world: Path  # the folder that files are named from
    out: Path
    calculation: str
    tile_size: int
    backend: str | None
    allow_unknown: bool


class Outcome(NamedTuple):
    name: str
    temporaries: dict[str, Path]  # by the names of their files, to be published in order
    report: RelightReport


class RegionTask(abc.ABC, Generic[SomeSource]):
    """Relights a region tile by tile, and leaves its new files as temporaries."""

    def __init__(self, source: SomeSource, region: Column, settings: Settings) -> None:
        self.name = f"{source.folder.relative_to(settings.world).as_posix()} {region}"
        self._source, self._region, self._settings = source, region, settings

    def __call__(self) -> Outcome:
        report, temporaries = RelightReport(regions=1), {}
        # A tile's many small objects have no cycles, and searching for some is much of its time.
        with collector_paused():
            for path, data in self._new_files(report):
                name = path.relative_to(self._settings.world)
                temporaries[name.as_posix()] = write_temporary(
                    self._settings.out / name, data, like=path
                )
        return Outcome(self.name, temporaries, report)

    @abc.abstractmethod
    def _new_files(self, report: RelightReport) -> Iterator[tuple[Path, bytes]]:
        """Yields the files of the source that change, with their new bytes."""

    def _tiles(self) -> Iterator[Box]:
        region, size = self._source.region_box(self._region), self._settings.tile_size
        (low_x, floor, low_z), (high_x, _, high_z) = region
        for x, z in itertools.product(range(low_x, high_x, size), range(low_z, high_z, size)):
            yield box_at((x, floor, z), (size, region.shape[1], size)).overlap(region)

    def _light_table(self, contents: Contents) -> LightTable:
        return pack_light_table(contents.blocks, contents.rules)

    def _refuse_unknown(self, contents: Contents, path: Path) -> None:
        if not self._settings.allow_unknown and (unknown := contents.count_unknown()):
            raise ValueError(
                f"{path}: {describe_unknown(unknown)}; define them with --blocks (blocks=), or "
                "take them for solid and dark with --allow-unknown (allow_unknown=True)"
            )
