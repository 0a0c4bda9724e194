"""`World.write_back`: finds what a world's edits change in its save, and writes that."""

import dataclasses
import functools
from collections.abc import Iterable
from pathlib import Path

from pipelines.formats.drafts import Edited, Edits
from pipelines.formats.opening import Location
from pipelines.formats.report import RelightReport
from pipelines.saves import locks, stages
from pipelines.saves.job import Job, Save
from pipelines.saves.provenance import Provenance
from pipelines.saves.selections import by_region, with_neighbours
from pipelines.saves.stages import RegionOutcome, RegionTask
from pipelines.support.work import Progress
from pipelines.voxels.boxes import CellBox
from pipelines.voxels.contents import warn_of_damage

_TILE_SIZE = 128  # cells; what lies between far edits is then not loaded


@dataclasses.dataclass(frozen=True)
class WriteReport:
    """What `World.write_back` did.

    Attributes:
        cells: The cells that now hold another state.
        edited: The game's chunks that have such a cell, or another payload.
        lit: The chunks that got fresh light: those and their neighbours.
        rim: Of those lit, the ones with an unknown neighbour, marked for the game to finish.
        payloads: The block entities that were written with their blocks.
        overwritten: The save's own block entities that held something, and went with their blocks.
        lost: What `allow_loss` let go: the cells of which a payload or a property is left out.
    """

    cells: int
    edited: int
    lit: int
    rim: int
    payloads: int
    overwritten: int
    lost: int


def write_back(
    provenance: Provenance,
    edited: Edited,
    relit: Iterable[CellBox],
    out: Location | None,
    *,
    allow_unknown: bool,
    allow_loss: bool,
    progress: Progress,
) -> WriteReport:
    """Writes all of the edits or none.

    Args:
        provenance: Where the world is from.
        edited: What may differ from there.
        relit: Boxes whose chunks get fresh light, whether or not an edit is near.
        out: The folder of the copy, or None to write in place.
        allow_unknown: Whether to light around blocks that have no definition.
        allow_loss: Whether to write the rest if something cannot be carried.
        progress: Is called with the number of regions done and their total.
    """
    save = provenance.reopen()
    target = None if out is None else Path(out).expanduser().absolute()
    job = Job(save, target, options={}, can_resume=False)

    def work() -> tuple[Edits, RelightReport]:
        provenance.check_unchanged()
        try:
            edits = save.sources[0].find_edits(edited)
            edits.losses.check(allow_loss)
        except ValueError as error:
            raise type(error)(f"{save.path}: {error}") from None
        tasks = _tasks(save, job, edits, relit, allow_unknown)
        outcome = _run_all(job, edits, tasks, progress)
        if target is None:
            provenance.expect({save.root / name: new for name, new in outcome.temporaries.items()})
        job.commit(outcome)
        job.complete(last_files={})
        return edits, outcome.report

    run = functools.partial(job.run, work, restart=True)
    if target is None:
        edits, report = locks.with_save_held(save.sources, run)
    else:
        locks.check_out(save.path, target)
        edits, report = run()
    carried = [f"{damage}; it is carried over as it was" for damage in report.damaged]
    warn_of_damage([*edits.damage, *report.notes, *carried], stacklevel=3)
    edits.losses.warn(stacklevel=3)
    return WriteReport(
        cells=edits.cells,
        edited=len(edits.edited),
        lit=report.lit,
        rim=report.rim,
        payloads=edits.payloads,
        overwritten=edits.overwritten,
        lost=len(edits.losses),
    )


def _tasks(
    save: Save, job: Job, edits: Edits, relit: Iterable[CellBox], allow_unknown: bool
) -> list[RegionTask]:
    (source,) = save.sources
    to_light = with_neighbours(edits.edited)
    for box in relit:
        xs, _, zs = box.in_units_of(source.chunk_side)
        to_light.update((x, z) for x in xs for z in zs)
    light = stages.Light("seamless", backend=None, allow_unknown=allow_unknown)
    steps = (stages.Edit(edits.chunks), stages.read, light, stages.write)
    selections = by_region(source, to_light)
    return [
        RegionTask(source.near(at), at, steps, job.destination, _TILE_SIZE, selections[at])
        for at in source.regions()
        if at in selections
    ]


def _run_all(job: Job, edits: Edits, tasks: list[RegionTask], progress: Progress) -> RegionOutcome:
    """Returns one outcome for all the regions, since a moved build may lie in several."""
    beside = [file for file in edits.other_files.items() if job.destination.covers(file[0])]
    temporaries, report = job.destination.write_temporaries(beside), RelightReport()
    progress(0, len(tasks))
    for task in tasks:
        outcome = task()
        temporaries |= outcome.temporaries
        report._add(outcome.report)
        progress(report.regions, len(tasks))
    return RegionOutcome("edits", temporaries, report)
