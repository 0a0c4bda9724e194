"""The relight's job, for edits: it publishes nothing until every region is ready."""

import collections
from collections.abc import Generator, Sequence
from pathlib import Path

from pipelines.formats.minecraft.reader import MinecraftSource
from pipelines.formats.regions import Slot
from pipelines.saves.edit_task import Edits, EditTask, poi_folder
from pipelines.saves.job import Job, RunTasks
from pipelines.saves.journal import Journal, Plan
from pipelines.saves.provenance import Provenance
from pipelines.saves.tasks import Outcome, RegionTask, RelightReport, Settings
from pipelines.support.work import Progress
from pipelines.voxels.boxes import Column, columns_around

_FOLDER, _CHUNKS = "edited folder", "edited chunks"


class EditJob(Job):
    """It never resumes, since edits that were written already are found to be no changes.

    Their neighbours may still lack their light, though, so it takes over the list of those.
    """

    def __init__(
        self,
        world: Path,
        source: MinecraftSource,
        provenance: Provenance,
        settings: Settings,
        edits: Edits,
    ) -> None:
        super().__init__(world, [source], provenance.definitions, settings)
        self._source, self._provenance, self._edits = source, provenance, edits
        self._chunks = set(edits)

    def write(self, progress: Progress) -> RelightReport:
        return self.run(restart=True, run_tasks=_in_turn, progress=progress)

    def _plan(self) -> Plan:
        return self._with_chunks(super()._plan())

    def _with_chunks(self, plan: Plan) -> Plan:
        chunks = sorted(map(list, self._chunks))
        options = {_FOLDER: self._name(self._source.folder), _CHUNKS: chunks}
        return plan._replace(options=plan.options | options)

    def _written_folders(self) -> list[Path]:
        points = poi_folder(self._source)
        has_points = self._in_place and points.is_relative_to(self._out)
        return super()._written_folders() + (list(points.glob("*")) if has_points else [])

    def _take_up(self, journal: Journal, plan: Plan, restart: bool) -> None:
        if former := journal.plan:
            if former.options.get(_FOLDER) != plan.options[_FOLDER]:
                raise ValueError(
                    f"{self._out}: it holds another unfinished job; repeat the call that began that"
                )
            if self._in_place:
                self._chunks |= {(x, z) for x, z in former.options[_CHUNKS]}
        super()._take_up(journal, self._with_chunks(plan), restart)

    def _tidy_after_failure(self, journal: Journal, is_new: bool) -> None:
        """Chunks that were taken over from an earlier job stay on the list."""
        if self._chunks == set(self._edits):
            super()._tidy_after_failure(journal, is_new)

    def _relight(self, journal: Journal, run_tasks: RunTasks, progress: Progress) -> RelightReport:
        tasks, report = self._tasks(), RelightReport()
        temporaries: dict[str, Path] = {}
        progress(0, len(tasks))
        for outcome in run_tasks(tasks):
            temporaries |= outcome.temporaries
            report._add(outcome.report)
            progress(report.regions, len(tasks))
        self._provenance.check_unchanged()
        for name, temporary in temporaries.items() if self._in_place else ():
            if (self._out / name).parent == self._source.folder:
                self._provenance.accept(Path(name).name, temporary)
        journal.commit(Outcome("edits", temporaries, report))
        return report

    def _tasks(self) -> list[EditTask]:
        by_region = collections.defaultdict[Column, set[Column]](set)
        for place in {around for chunk in self._chunks for around in columns_around(chunk)}:
            by_region[Slot(*place, offset=0).region].add(place)
        return [
            EditTask(
                self._source.near(region), region, self._settings, self._edits, by_region[region]
            )
            for region in self._source.regions()
            if region in by_region
        ]


def _in_turn(tasks: Sequence[RegionTask]) -> Generator[Outcome, None, None]:
    return (task() for task in tasks)
