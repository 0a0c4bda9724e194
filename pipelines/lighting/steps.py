"""One step of the manager: take sections from the queue, calculate them together, and publish."""

from __future__ import annotations

import copy
import enum
import itertools
from collections.abc import Callable, Collection
from typing import NamedTuple

import jax
import numpy as np

from jaxcore import Sections, Sky, Skyline
from jaxcore.sections import SECTION_SHAPE, SIDE
from pipelines.device.arrays import aligned_zeros, padded
from pipelines.device.executor import Executor
from pipelines.lighting.batches import make_batch, take_sections
from pipelines.lighting.calculations import Calculation, LightBatch, Seamless, run_phases
from pipelines.lighting.dirty import PARTS, WHOLE, Part
from pipelines.lighting.placement import NATIVE_BATCH, PORTABLE_BATCH
from pipelines.lighting.repairs import find_windows, repair_windows
from pipelines.lighting.state import LightState
from pipelines.support.interrupts import run_or_clean_up, run_whole
from pipelines.support.world_locks import WorldLocks
from pipelines.voxels.boxes import Key, Section, as_section
from pipelines.voxels.index import SectionIndex

_HALVES = {-1: slice(SIDE // 2), 0: slice(None), 1: slice(SIDE // 2, None)}
_CELLS_OF = {part: tuple(_HALVES[side] for side in part) for part in PARTS}
_NEEDED_FOR = {
    part: list(itertools.product(*((0, side) if side else (-1, 0, 1) for side in part)))
    for part in PARTS
}


class SectionResult(enum.Enum):
    """What came of a section's turn."""

    NOT_LOADED = enum.auto()
    DONE = enum.auto()
    INVALIDATED = enum.auto()
    """An edit overtook the calculation. Nothing was published, and the section is queued again."""
    WAITING_FOR_NEIGHBOUR = enum.auto()


class _TakenSections(NamedTuple):
    """The sections that were taken from the queue together."""

    results: dict[Key, SectionResult]
    parts: dict[Key, Part]  # of those that get global light
    local: list[Key]  # those that get local light
    members: set[Key]  # all whose blocks are needed


class Stepper:
    """Lights one batch at a time. It holds the world's lock only to take and to publish."""

    def __init__(
        self, light: LightState, locks: WorldLocks, executor: Executor, waits: bool
    ) -> None:
        self._light, self._dirty, self._store = light, light.dirty, light.store
        self._locks, self._executor, self._waits = locks, executor, waits
        self.sizes = executor.choose(
            native=(32, 124, NATIVE_BATCH),
            cpu=(32, PORTABLE_BATCH),
            accelerator=(32, PORTABLE_BATCH),
        )
        # Blocks are copied here, so edits go on meanwhile and no shape follows the world's size.
        self._cells = aligned_zeros((self.sizes[-1], *SECTION_SHAPE), np.uint16)

    def step(self, most: int | None) -> dict[Key, SectionResult]:
        """Lights the head of the queue. If that fails, the sections go back where they were."""
        turn = _TakenSections({}, {}, [], set())

        def light() -> None:
            self._run(turn, most)
            self._end(requeued=())

        def attempt() -> None:
            with self._locks.step_lock:
                run_or_clean_up(light, lambda: self._end(requeued=turn.results))

        self._locks.calling_back(attempt, allow_edits=True)
        return turn.results

    def repair(self) -> list[Key]:
        """Lights the whole queue at once, if all that is out of date lies near a few cells.

        It needs the world's lock, and returns the sections that it has taken from the queue.
        """
        dirty = self._dirty
        if self._executor.compiles or self._waits or type(dirty.calculation) is not Seamless:
            return []
        if not dirty.changes or dirty.in_flight or dirty.queue.keys() != dirty.parts.keys():
            return []
        if (windows := find_windows(dirty.changes)) is None:
            return []
        light, taken = repair_windows(self._light, windows, self._executor.backend), [*dirty.queue]

        def publish() -> None:
            for key, section in light.items():
                self._light.publish(key, section)
            dirty.all_lit(Seamless())
            self._locks.changed.send()

        run_whole(publish)
        return taken

    def local_light(self, key: Key, change_id: int) -> Section | None:
        """Computes a section's local light, unless it has changed, and does not publish it."""

        def compute() -> Section | None:
            with self._locks.step_lock:
                with self._locks.lock:
                    if key not in self._store.slots or self._dirty.change_id(key) != change_id:
                        return None
                    calculation, (_, batch) = self._light.calculation, self._gather({key})
                local, _ = run_phases(calculation, batch, wants_global=False)
                return None if local is None else take_sections(local, [0], copy=True)[0]

        return self._locks.calling_back(compute, allow_edits=True)

    def compile(self, calculation: Calculation) -> None:
        """Runs a batch of every size, so that no edit has to wait for a compiler.

        They hold no blocks, and so may run beside a step.
        """
        for size in self.sizes:
            with self._locks.lock:
                _, batch = self._gather(set(), size)
            jax.block_until_ready(run_phases(calculation, batch))

    def _run(self, turn: _TakenSections, most: int | None) -> None:
        with self._locks.lock:
            if most is None and (repaired := self.repair()):
                turn.results.update(dict.fromkeys(repaired, SectionResult.DONE))
                return
            self._take(turn, most)
            if not turn.members:
                return
            calculation, sections = self._light.calculation, len(self._store.slots)
            index, batch = self._gather(turn.members)
        local, light = _calculate(calculation, batch, index, turn, sections)
        with self._locks.lock:
            run_whole(lambda: self._publish(turn, local, light))

    def _end(self, requeued: Collection[Key]) -> None:
        with self._locks.lock:
            if requeued:
                self._dirty.requeue(requeued)
            self._dirty.in_flight.clear()
            self._locks.changed.send()

    def _take(self, turn: _TakenSections, most: int | None) -> None:
        dirty, loaded = self._dirty, self._store.slots
        for key in itertools.islice(dirty.queue, most):
            if len(turn.members) + len(PARTS) > self.sizes[-1]:
                break
            turn.results[key] = SectionResult.DONE if key in loaded else SectionResult.NOT_LOADED
            dirty.waiting.discard(key)
            if key in dirty.parts:
                self._plan(key, turn)
        for key in turn.results:
            del dirty.queue[key]

    def _plan(self, key: Key, turn: _TakenSections) -> None:
        dirty, (x, y, z) = self._dirty, key
        if key in dirty.lacking_local:
            turn.local.append(key)
            turn.members.add(key)
        if self._waits and dirty.lacks_neighbour((x, z)):
            turn.results[key] = SectionResult.WAITING_FOR_NEIGHBOUR
            dirty.waiting.add(key)
        else:
            part = turn.parts[key] = dirty.parts[key]
            around = {(x + i, y + j, z + k) for i, j, k in _NEEDED_FOR[part]} - turn.members
            turn.members.update(filter(self._store.slots.__contains__, around))
        if key in turn.parts or key in dirty.lacking_local:
            dirty.in_flight[key] = dirty.change_id(key)

    def _gather(self, members: Collection[Key], size: int = 0) -> tuple[SectionIndex, LightBatch]:
        store, table = self._store, self._light.palette.light_table
        size = size or next(size for size in self.sizes if size >= len(members))
        keys = np.array([*members] or [(0, 0, 0)], np.int32)
        index = SectionIndex(
            keys, np.array([store.slots[key] for key in members] or [~0], np.int32)
        )
        dense = np.flatnonzero(index.slots >= 0)
        store.cells.take(index.slots[dense], axis=0, out=self._cells[: len(dense)], mode="clip")
        index.slots[dense] = np.arange(len(dense))
        sections = make_batch(index, np.arange(len(keys)), self._cells[:size], size)

        heights = np.zeros((size, SIDE, SIDE), np.int32)
        if members and table.rules.sky != Sky.NONE:
            for column, (x, _, z) in enumerate(index.keys[index.column_starts].tolist()):
                heights[column] = self._light.heights.of((x, z))
        skyline = Skyline(heights=heights, columns=padded(index.columns, size))
        return index, LightBatch(
            sections, table, skyline, self._light.floor, self._executor.backend
        )

    def _publish(
        self, turn: _TakenSections, local: dict[Key, Section] | None, light: dict[Key, Section]
    ) -> None:
        state, dirty = self._light, self._dirty
        for key, change_id in dirty.in_flight.items():
            if key not in state.store.slots:
                turn.results[key] = SectionResult.NOT_LOADED
            elif dirty.change_id(key) != change_id:
                turn.results[key] = SectionResult.INVALIDATED
            elif key in light:
                state.publish(key, _patched(state.section, key, turn.parts[key], light[key]))
                dirty.parts.pop(key, None)
        for key in turn.local:
            if turn.results[key] is SectionResult.DONE or (
                local and turn.results[key] is SectionResult.WAITING_FOR_NEIGHBOUR
            ):
                dirty.lacking_local.discard(key)
                dirty.local.update({key: local[key]} if local else {})


def _calculate(
    calculation: Calculation,
    batch: LightBatch,
    index: SectionIndex,
    turn: _TakenSections,
    sections: int,
) -> tuple[dict[Key, Section] | None, dict[Key, Section]]:
    """Returns the local light, if there is such a phase, and the global light."""

    def pick(light: Sections, keys: Collection[Key], kept: list[Key]) -> dict[Key, Section]:
        members = [index.positions[key] for key in keys]
        picked = dict(zip(keys, take_sections(light, members, copy=False), strict=True))
        # A view keeps its whole batch alive, which is bounded only if it replaces all other light.
        if len(kept) < sections:
            picked |= {key: copy.copy(picked[key]) for key in kept}
        return picked

    local, light = run_phases(calculation, batch, wants_global=bool(turn.parts))
    whole = [key for key, part in turn.parts.items() if part == WHOLE]
    return (
        None if local is None else pick(local, turn.local, kept=turn.local),
        {} if light is None else pick(light, turn.parts, kept=whole),
    )


def _patched(former_at: Callable[[Key], Section], key: Key, part: Part, light: Section) -> Section:
    """Joins a part of the new light, which alone is right, to the rest of the former light."""
    if part == WHOLE:
        return light
    former, cells = former_at(key), _CELLS_OF[part]
    differs: bool | np.ndarray = (
        former != light
    )  # on whole sections, which is faster than on their halves
    if not (differs if isinstance(differs, bool) else differs.any() and differs[cells].any()):
        return former
    patched = np.empty(SECTION_SHAPE, np.uint16)
    patched[...] = former
    patched[cells] = light if isinstance(light, int) else light[cells]
    return as_section(patched)
