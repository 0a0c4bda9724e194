"""Casts in rounds. Each loads the regions that rays have come to, one at a time on each worker."""

import collections
import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore import RayStatus
from pipelines.formats.opening import (
    BlockSources,
    definition_paths,
    existing,
    nothing_loaded,
)
from pipelines.formats.rays.arrays import RAYS, SEGMENTS, RayBatch
from pipelines.formats.rays.hits import (
    RECORD,
    SUFFIXES,
    Batches,
    block_names,
    write_hits,
    write_sight,
)
from pipelines.formats.rays.opening import open_rays
from pipelines.formats.source import Source
from pipelines.rays.inputs import InvalidRayError
from pipelines.saves.opening import open_source
from pipelines.saves.raycast.batches import SpooledBatch
from pipelines.saves.raycast.numbering import Numbering
from pipelines.saves.raycast.region import (
    CastTask,
    Query,
    RegionHits,
    RowKind,
    cast_records,
    cast_rows,
    make_caster,
    spooled_rays,
)
from pipelines.saves.raycast.routes import RegionMap
from pipelines.saves.raycast.spool import Spool, Stretch
from pipelines.saves.workers import Workers, check_workers, share_gpu, starting_workers
from pipelines.support.errors import FormatError
from pipelines.support.files import check_destination, workspace
from pipelines.support.work import Progress
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import CellBox
from pipelines.voxels.contents import warn_of_damage, warn_of_unknown

_SMALL_WORLD = 1024**2  # columns: four of Minecraft's regions, or one of Hytale's
_WORTH_A_LOAD = 1 << 22  # rays, for which a second worker loads the same region


class Summary(NamedTuple):
    counts: dict[RayStatus, int]
    names: list[str]  # by the ids in the file
    regions: int  # that rays came to
    regions_read_for_ids: int


def check_hits_file(out: Path, rays: Path) -> None:
    """Refuses a destination for hits that cannot be written, or that is the file of the rays."""
    check_destination(out, SUFFIXES)
    if out.exists() and out.samefile(rays):
        raise ValueError(f"{out}: the hits would overwrite the rays; choose another --out")


def cast_file(
    path: Path,
    rays: Path,
    out: Path,
    *,
    blocks: BlockSources,
    skip_damaged: bool,
    query: Query,
    max_distance: float,
    workers: int,
    scheduler: str | None,
    progress: Progress,
) -> Summary:
    """Writes the hits that the whole world would give."""
    check_hits_file(out, rays)
    check_workers(workers, scheduler)
    if not (is_alone := workers == 1 and scheduler is None):
        share_gpu()  # this process casts too, to see how each ray ends if nothing stops it
    batches = open_rays(rays, RAYS if query.kind is RowKind.RAYS else SEGMENTS)
    # Workers may have another working folder.
    definitions = [source.absolute() for source in definition_paths(blocks)]
    source = open_source(existing(path).absolute(), definitions, skip_damaged)
    bounds = source.find_bounds(query.box)
    if bounds is None:
        loader = source.loader(with_light=False)
        loader.load(query.box)  # names the damage, if that is why
        raise nothing_loaded(path, query.box, list(loader.contents.warnings))

    with workspace(out.absolute()) as folder, starting_workers(workers, scheduler) as pool:
        job = _CastJob(source, bounds, query, Spool(folder))

        def cast(batch: RayBatch) -> np.ndarray:
            records = job.cast(batch, max_distance, rays)
            progress(round(1000 * batch.share_read), 1000)
            return records

        first = list(itertools.islice(batches, 1))
        is_whole = bool(first) and is_alone and job.load_whole_if_small(first[0])
        batches = itertools.chain(first, batches)
        if is_whole and out.suffix.lower() != ".npz":  # nothing need wait on the disk
            return job.write(out, lambda: map(cast, batches))
        for batch in batches:
            job.add(batch, cast(batch), max_distance)
        job.run(pool, progress)
        return job.write(out, job.spooled_hits)


class _CastJob:
    def __init__(self, source: Source, bounds: CellBox, query: Query, spool: Spool) -> None:
        self._source, self._query, self._spool = source, query, spool
        self._regions = [at for at in source.regions() if source.region_box(at).meets(query.box)]
        self._hits: list[Stretch] = []
        self._batches: list[SpooledBatch] = []
        self._is_whole = False
        self._unknown: dict[int, collections.Counter[str]] = {}  # by region
        self._damage: dict[str, None] = {}
        self._set_bounds(bounds)

    def load_whole_if_small(self, first: RayBatch) -> bool:
        """Rounds cost more than casting does, so a small world that is all needed skips them."""
        count = len(self._regions)
        if count * self._source.region_side**2 > _SMALL_WORLD:
            return False
        if count == 1 or len(self._plan().regions_holding(first.origins)) == count:
            loader = self._source.loader(with_light=False)
            loader.load(self._query.box)
            contents = loader.contents
            if contents.store.bounds is not None:
                self._caster = make_caster(contents, contents.store.bounds, self._query)
                self._numbering, self._damage = Numbering(contents.blocks), contents.warnings
                self._unknown = {region: collections.Counter() for region in range(count)}
                self._unknown[0], self._is_whole = contents.count_unknown(), True
        return self._is_whole

    def cast(self, batch: RayBatch, max_distance: float, path: Path) -> np.ndarray:
        """Returns the records of hits in the whole world if that is loaded, and else in none."""
        kind, ranges = self._query.kind, np.minimum(batch.ranges, max_distance)
        if kind is not RowKind.RAYS and not np.isposinf(ranges).all():
            raise FormatError(f"{path}: a segment goes to its end, and takes no max_distance")
        try:
            return cast_rows(self._caster, kind, batch.origins, batch.directions, ranges)
        except InvalidRayError as error:
            row = batch.rows[error.index[0]]
            raise FormatError(f"{path}: row {row}: the ray {error.problem}") from error

    def add(self, batch: RayBatch, records: np.ndarray, max_distance: float) -> None:
        self._hits.append(self._spool.keep(records))
        if not self._is_whole:
            ranges = np.minimum(batch.ranges, max_distance)
            rays = spooled_rays(self._query.kind, batch.origins, batch.directions, ranges)
            self._batches.append(SpooledBatch(self._spool, rays, self._hits[-1]))

    def run(self, pool: Workers, progress: Progress) -> None:
        while taller := self._cast_all(pool, progress):
            self._set_bounds(taller)
            for batch in self._batches:
                batch.hits.write(cast_records(self._caster, self._query.kind, batch.rays.read()))

    def spooled_hits(self) -> Iterator[np.ndarray]:
        return (stretch.read() for stretch in self._hits)

    def write(self, out: Path, batches: Batches) -> Summary:
        blocks, final_ids = self._numbering.finish(len(self._regions), self._blocks_of)
        counts = np.zeros(len(RayStatus), np.int64)

        def records() -> Iterator[np.ndarray]:
            counts[:] = 0
            for hits in batches():
                if not self._is_whole:
                    hits["block"] = final_ids[hits["block"]]
                counts[:] += np.bincount(hits["status"], minlength=len(RayStatus))
                yield hits

        if self._query.kind is RowKind.SIGHT:
            write_sight(out, records)
        else:
            write_hits(out, records, blocks)
        warn_of_damage(sorted(self._damage), stacklevel=3)
        warn_of_unknown(sum(self._unknown.values(), collections.Counter()), stacklevel=3)
        by_status = dict(zip(RayStatus, counts.tolist(), strict=True))
        return Summary(
            by_status, list(block_names(blocks)), len(self._unknown), self._numbering.regions_read
        )

    def _blocks_of(self, region: int) -> list[Block]:
        """Returns the table of blocks that a region has.

        Damage is passed over, since it stops no ray.
        """
        place = self._regions[region]
        loader = self._source.near(place).loader(with_light=False)
        with contextlib.suppress(FormatError):
            loader.load(self._source.region_box(place).overlap(self._query.box))
        return loader.contents.blocks

    def _set_bounds(self, bounds: CellBox) -> None:
        """Takes new bounds for the world.

        An empty world with the same bounds tells how each ray ends if nothing stops it.
        """
        self._bounds = bounds
        empty = self._source.loader(with_light=False).contents
        empty.store.write(bounds.low, np.zeros((1, 1, 1), np.uint16))
        options = self._query.options._replace(through_unloaded=True)
        self._caster = make_caster(empty, bounds, self._query._replace(options=options))
        self._numbering = Numbering(empty.blocks)

    def _cast_all(self, pool: Workers, progress: Progress) -> CellBox | None:
        """Returns the world's bounds if it turns out taller than they were, to start over with."""
        plan = self._plan()
        is_open, done = np.zeros(len(self._regions), bool), 0
        for batch in self._batches:
            is_open[batch.launch(plan)] = True
        while any(batch.is_flying for batch in self._batches):
            for batch in self._batches:
                batch.route(plan, is_open)
            tasks, bounds = self._tasks(plan, pool.size), self._bounds
            found: dict[Stretch, tuple[Stretch, NDArray[np.uint16]]] = {}
            total = done + len(tasks)
            for outcome in pool.run([task for _, task in tasks]):
                found |= self._take(outcome, *tasks[outcome.number])
                bounds = bounds.hull(outcome.loaded or bounds)
                progress(done := done + 1, total)
            if bounds != self._bounds:
                return bounds
            is_open = self._settle(found)
        return None

    def _plan(self) -> RegionMap:
        (x0, _, z0), (x1, _, z1) = self._bounds
        bottom, top = self._source.possible_heights(self._bounds)
        space = CellBox((x0, bottom, z0), (x1, top, z1)).overlap(self._query.box)
        return RegionMap(self._regions, self._source.region_side, space)

    def _tasks(self, plan: RegionMap, workers: int) -> list[tuple[int, CastTask]]:
        by_region = collections.defaultdict(list)
        for batch in self._batches:
            for region, stretch in batch.legs.items():
                by_region[region].append(stretch)
        tasks: list[tuple[int, CastTask]] = []
        for region, rays in sorted(by_region.items()):
            place, reach = self._regions[region], self._reach(region, plan)
            worthwhile = sum(stretch.size for stretch in rays) // _WORTH_A_LOAD
            parts = max(1, min(workers // len(by_region), worthwhile, len(rays)))
            for part in range(parts):
                given = (place, reach, self._bounds, self._query, rays[part::parts])
                tasks.append((region, CastTask(len(tasks), self._source.near(place), *given)))
        return tasks

    def _reach(self, region: int, plan: RegionMap) -> CellBox:
        own = self._source.region_box(self._regions[region])
        (x0, z0), (x1, z1) = np.floor(plan.reached[:, :, region]).astype(int).tolist()
        met = CellBox((x0, 0, z0), (x1 + 1, 0, z1 + 1))
        return own.hull(met).overlap(own.widened(self._source.halo))

    def _take(
        self, outcome: RegionHits, region: int, task: CastTask
    ) -> dict[Stretch, tuple[Stretch, NDArray[np.uint16]]]:
        """Returns, for each stretch of the task's rays, its hits and their provisional ids."""
        ids = self._numbering.add(region, outcome.blocks, outcome.own_blocks)
        self._unknown[region] = outcome.unknown
        self._damage |= outcome.damage
        if outcome.hits is None:
            return {}
        starts = itertools.accumulate((rays.size for rays in task.rays), initial=0)
        return {
            rays: (Stretch(outcome.hits, RECORD, start, rays.size), ids)
            for rays, start in zip(task.rays, starts, strict=False)
        }

    def _settle(
        self, found: dict[Stretch, tuple[Stretch, NDArray[np.uint16]]]
    ) -> NDArray[np.bool_]:
        def hits_of(batch: SpooledBatch) -> Iterator[tuple[int, np.ndarray]]:
            for region, rays in batch.legs.items():
                if rays in found:
                    stretch, ids = found[rays]
                    hits = stretch.read()
                    hits["block"] = ids[hits["block"]]
                    self._numbering.note_hits(hits["block"])
                    yield region, hits

        is_open = np.zeros(len(self._regions), bool)
        for batch in self._batches:
            is_open[batch.settle(hits_of(batch))] = True
        for path in {stretch.path for stretch, _ in found.values()}:
            path.unlink()
        return is_open
