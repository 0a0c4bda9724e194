"""One step of the manager: take sections from the queue, calculate them together, and publish."""

import copy
import enum
import itertools
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcore import Sections, Sky, Skyline
from jaxcore.backends import CPU_BACKENDS
from jaxcore.sections import SECTION_SHAPE, SIDE
from pipelines.device import aligned_zeros
from pipelines.lighting.batches import make_batch, take_sections
from pipelines.lighting.calculations import Calculation, LightBatch
from pipelines.lighting.ledger import PARTS, WHOLE, Part
from pipelines.lighting.placing import NATIVE_BATCH, PORTABLE_BATCH
from pipelines.world.boxes import Key, Section
from pipelines.world.index import SectionIndex
from pipelines.world.state import WorldState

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


class _Turn(NamedTuple):
    """The sections that were taken from the queue together."""

    results: dict[Key, SectionResult]
    parts: dict[Key, Part]  # of those that get global light
    local: list[Key]  # those that get local light
    members: set[Key]  # all whose blocks are needed


class Stepper:
    """The world's lock is held to take and to publish, and not in between."""

    def __init__(self, state: WorldState, backend: str, waits: bool) -> None:
        self._state, self._backend, self._waits = state, backend, waits
        self.sizes = (32, 124, NATIVE_BATCH) if backend in CPU_BACKENDS else (32, PORTABLE_BATCH)
        # Blocks are copied here, so edits go on meanwhile and no shape follows the world's size.
        self._cells = aligned_zeros((self.sizes[-1], *SECTION_SHAPE), np.uint16)

    def step(self, most: int | None) -> dict[Key, SectionResult]:
        state, ledger = self._state, self._state.ledger
        with state.calculating():
            turn = _Turn({}, {}, [], set())
            try:
                with state.lock:
                    self._take(turn, most)
                    calculation, sections = state.calculation, len(state.store.slots)
                    index, batch = self._gather(turn.members) if turn.members else (None, None)
                if index and batch:
                    local, light = _calculate(calculation, batch, index, turn, sections)
                    with state.lock:
                        self._publish(turn, local, light)
            except BaseException:
                with state.lock:  # they go back to the front, as if they had not been taken
                    ledger.queue = dict.fromkeys(turn.results) | ledger.queue
                raise
            finally:
                with state.lock:
                    ledger.in_flight.clear()
                    state.lock.notify_all()
        return turn.results

    def local_light(self, key: Key, change_id: int) -> Section | None:
        """Computes a section's local light, unless it has changed, and does not publish it."""
        with self._state.calculating():
            with self._state.lock:
                if (
                    key not in self._state.store.slots
                    or self._state.ledger.change_id(key) != change_id
                ):
                    return None
                calculation, (_, batch) = self._state.calculation, self._gather({key})
            local = calculation.local_light(batch)
            return None if local is None else take_sections(local, [0], copy=True)[0]

    def compile(self, calculation: Calculation) -> None:
        """Runs a batch of every size, so that no edit has to wait for a compiler.

        They hold no blocks, and so may run beside a step.
        """
        for size in self.sizes:
            with self._state.lock:
                _, batch = self._gather(set(), size)
            np.asarray(calculation.global_light(batch, calculation.local_light(batch)).slots)

    def _take(self, turn: _Turn, most: int | None) -> None:
        ledger, loaded = self._state.ledger, self._state.store.slots
        for key in itertools.islice(ledger.queue, most):
            if len(turn.members) + len(PARTS) > self.sizes[-1]:
                break
            turn.results[key] = SectionResult.DONE if key in loaded else SectionResult.NOT_LOADED
            ledger.waiting.discard(key)
            if key in ledger.outdated:
                self._plan(key, turn)
        for key in turn.results:
            del ledger.queue[key]

    def _plan(self, key: Key, turn: _Turn) -> None:
        ledger, (x, y, z) = self._state.ledger, key
        if key in ledger.lacking_local:
            turn.local.append(key)
            turn.members.add(key)
        if self._waits and ledger.lacks_neighbour((x, z)):
            turn.results[key] = SectionResult.WAITING_FOR_NEIGHBOUR
            ledger.waiting.add(key)
        else:
            part = turn.parts[key] = ledger.outdated[key]
            around = {(x + i, y + j, z + k) for i, j, k in _NEEDED_FOR[part]} - turn.members
            turn.members.update(filter(self._state.store.slots.__contains__, around))
        if key in turn.parts or key in ledger.lacking_local:
            ledger.in_flight[key] = ledger.change_id(key)

    def _gather(self, members: Collection[Key], size: int = 0) -> tuple[SectionIndex, LightBatch]:
        state, store = self._state, self._state.store
        size = size or next(size for size in self.sizes if size >= len(members))
        keys = np.array([*members] or [(0, 0, 0)], np.int32)
        index = SectionIndex(
            keys, np.array([store.slots[key] for key in members] or [~0], np.int32)
        )
        dense = np.flatnonzero(index.slots >= 0)
        store.cells.take(index.slots[dense], axis=0, out=self._cells[: len(dense)], mode="clip")
        index.slots[dense] = np.arange(len(dense))
        sections = make_batch(index, np.arange(len(keys)), self._cells[:size], size)

        skyline: list[Any] = [np.zeros((size, SIDE, SIDE), np.int32), np.zeros(size, np.int32)]
        skyline[1][: len(keys)] = index.columns
        if members and state.table.rules.sky != Sky.NONE:
            for column, (x, _, z) in enumerate(index.keys[index.column_starts].tolist()):
                skyline[0][column] = state.heights.of((x, z))
        return index, LightBatch(
            sections, state.table, Skyline(*skyline), state.floor, self._backend
        )

    def _publish(
        self, turn: _Turn, local: dict[Key, Section] | None, light: dict[Key, Section]
    ) -> None:
        state, ledger = self._state, self._state.ledger
        for key, change_id in ledger.in_flight.items():
            if key not in state.store.slots:
                turn.results[key] = SectionResult.NOT_LOADED
            elif ledger.change_id(key) != change_id:
                turn.results[key] = SectionResult.INVALIDATED
            elif key in light:
                state.publish(key, _patched(state.light_section, key, turn.parts[key], light[key]))
                del ledger.outdated[key]
        for key in turn.local:
            if turn.results[key] is SectionResult.DONE or (
                local and turn.results[key] is SectionResult.WAITING_FOR_NEIGHBOUR
            ):
                ledger.lacking_local.discard(key)
                ledger.local.update({key: local[key]} if local else {})


def _calculate(
    calculation: Calculation, batch: LightBatch, index: SectionIndex, turn: _Turn, sections: int
) -> tuple[dict[Key, Section] | None, dict[Key, Section]]:
    """Returns the local light, if there is such a phase, and the global light."""

    def pick(light: Sections, keys: Collection[Key], kept: list[Key]) -> dict[Key, Section]:
        _check_result(light, batch)
        places = [index.places[key] for key in keys]
        picked = dict(zip(keys, take_sections(light, places, copy=False), strict=True))
        # A view keeps its whole batch alive, which is bounded only if it replaces all other light.
        if len(kept) < sections or not isinstance(light.cells, jax.Array):
            picked |= {key: copy.copy(picked[key]) for key in kept}
        return picked

    local = calculation.local_light(batch)
    own_local = None if local is None else pick(local, turn.local, turn.local)
    if not turn.parts:
        return own_local, {}
    whole = [key for key, part in turn.parts.items() if part == WHOLE]
    return own_local, pick(calculation.global_light(batch, local), turn.parts, whole)


def _check_result(light: Any, batch: LightBatch) -> None:
    if isinstance(light, Sections):
        found = light.slots.shape, light.cells.shape[1:], light.cells.dtype
        if found == ((len(batch.sections.keys),), SECTION_SHAPE, np.uint16):
            return
    raise TypeError("a calculation must return Sections of uint16, one for each of its batch")


def _patched(former_at: Callable[[Key], Section], key: Key, part: Part, light: Section) -> Section:
    """Only the part is right in the new light, and only the part is wrong in the former."""
    if part == WHOLE:
        return light
    former, cells = former_at(key), _CELLS_OF[part]
    differs: Any = former != light  # on whole sections, which is faster than on their halves
    if not (differs if isinstance(differs, bool) else differs.any() and differs[cells].any()):
        return former
    patched = np.empty(SECTION_SHAPE, np.uint16)
    patched[...] = former
    patched[cells] = light if isinstance(light, int) else light[cells]
    first = patched.item(0)
    return first if patched.item(-1) == first and patched.min() == patched.max() else patched
