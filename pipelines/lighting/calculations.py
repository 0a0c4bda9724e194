"""The ways of computing light, behind one protocol."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np

from jaxcore import LightRules, LightTable, SectionBatch, Sections, Skyline
from jaxcore.arrays import AnyArray
from jaxcore.batching import namespace_of
from jaxcore.kernel import Kernel
from jaxcore.light.kernels import GLOBAL_LIGHT, LOCAL_LIGHT, SEAMLESS_LIGHT
from jaxcore.light.types import FULL_SKY, NO_HEIGHT
from jaxcore.sections import SECTION_SHAPE, UNLOADED
from pipelines.device.executor import executor_for
from pipelines.voxels.boxes import CellBox
from pipelines.voxels.rules import check_calculation


class LightBatch(NamedTuple):
    """What a calculation is given. Its arrays are good only until the call returns.

    Attributes:
        sections: Those to light and those around them, padded with unloaded ones.
        table: The blocks' light properties.
        skyline: The heights over the sections.
        floor: The lowest y of the world, or 0 if that is lower.
        backend: For the kernels of `jaxcore`.
    """

    sections: SectionBatch
    table: LightTable
    skyline: Skyline
    floor: int
    backend: str


@runtime_checkable
class Calculation(Protocol):
    """A way of computing light, for `LightingManager`.

    Both methods return light for every section of the batch. A cell's light may depend only on the
    blocks and heights of the sections that come within 16 cells of it.
    """

    @property
    def name(self) -> str:
        """What `LightingManager.info` calls it."""

    def local_light(self, batch: LightBatch) -> Sections | None:
        """Computes the light that each section has without its neighbours.

        Args:
            batch: The sections to light.

        Returns:
            Light for each section of the batch, or None if there is no such phase.
        """

    def global_light(self, batch: LightBatch, local: Sections | None) -> Sections:
        """Computes the light that is published.

        Args:
            batch: The sections to light.
            local: What `local_light` gave for the same batch.

        Returns:
            Light for each section of the batch.
        """


@dataclasses.dataclass(frozen=True)
class Flood:
    """The Hytale server's two phases, bit for bit."""

    name = "flood"

    def local_light(self, batch: LightBatch) -> Sections:
        """Lights each section from its own lamps and sky alone.

        Args:
            batch: The sections to light.

        Returns:
            Light for each section of the batch.
        """
        skyline = batch.skyline._replace(heights=server_heights(batch.skyline.heights, batch.floor))
        return _run(LOCAL_LIGHT, batch, skyline=skyline)

    def global_light(self, batch: LightBatch, local: Sections | None) -> Sections:
        """Adds what comes in from the 26 neighbours' local light.

        Args:
            batch: The sections to light.
            local: What `local_light` gave for the same batch.

        Returns:
            Light for each section of the batch.
        """
        return _run(GLOBAL_LIGHT, batch, local=local)


@dataclasses.dataclass(frozen=True)
class Seamless:
    """One exact flood, as if there were no section borders."""

    name = "seamless"

    def local_light(self, batch: LightBatch) -> None:
        """Does nothing, since this calculation has one phase.

        Args:
            batch: The sections to light.
        """

    def global_light(self, batch: LightBatch, local: Sections | None) -> Sections:
        """Floods the whole batch at once.

        Args:
            batch: The sections to light.
            local: What `local_light` gave for the same batch.

        Returns:
            Light for each section of the batch.
        """
        return _run(SEAMLESS_LIGHT, batch, skyline=batch.skyline)


@dataclasses.dataclass(frozen=True)
class FullBright:
    """Runs another calculation, and publishes full sky light and no block light in its place."""

    inner: Calculation
    name = "fullbright"

    def __post_init__(self) -> None:
        _check_object(self.inner)

    def local_light(self, batch: LightBatch) -> Sections | None:
        """Runs the inner calculation's first phase.

        Args:
            batch: The sections to light.

        Returns:
            What that gives.
        """
        return self.inner.local_light(batch)

    def global_light(self, batch: LightBatch, local: Sections | None) -> Sections:
        """Runs the inner calculation's second phase, and discards the result.

        Args:
            batch: The sections to light.
            local: What `local_light` gave for the same batch.

        Returns:
            Full sky light in every loaded cell.
        """
        jax.block_until_ready(self.inner.global_light(batch, local))
        return full_brightness(batch.sections.blocks)


def _run(kernel: Kernel[Sections], batch: LightBatch, **sources: object) -> Sections:
    executor = executor_for(batch.backend)
    return executor.call(kernel, batch=batch.sections, table=batch.table, **sources)


def as_calculation(
    given: str | Calculation, current: Calculation, rules: LightRules
) -> Calculation:
    """Checks a calculation or its name. By name, full brightness wraps the current one."""
    if isinstance(given, str):
        check_calculation(given, rules)
        if given == "fullbright":
            return current if isinstance(current, FullBright) else FullBright(current)
        return Flood() if given == "flood" else Seamless()
    _check_object(given)
    if isinstance(innermost(given), Flood):
        check_calculation("flood", rules)
    return given


def _check_object(given: object) -> None:
    if isinstance(given, type) or not isinstance(given, Calculation):
        raise TypeError(f"expected a calculation object, such as Seamless(), not {given!r}")


def innermost(calculation: Calculation) -> Calculation:
    return innermost(calculation.inner) if isinstance(calculation, FullBright) else calculation


def is_built_in(calculation: Calculation) -> bool:
    return type(calculation) in (Flood, Seamless, FullBright)


def by_name(name: str, rules: LightRules) -> Calculation:
    return as_calculation(name, Seamless(), rules)


def run_phases(
    calculation: Calculation, batch: LightBatch, wants_global: bool = True
) -> tuple[Sections | None, Sections | None]:
    """Returns a batch's local and global light. Every relight and every step comes through here."""
    local = calculation.local_light(batch)
    if local is not None:
        _check_result(local, batch)
    if not wants_global:
        return local, None
    return local, _check_result(calculation.global_light(batch, local), batch)


def _check_result(light: object, batch: LightBatch) -> Sections:
    if isinstance(light, Sections):
        found = light.slots.shape, light.cells.shape[1:], light.cells.dtype
        if found == ((len(batch.sections.keys),), SECTION_SHAPE, np.uint16):
            return light
    raise TypeError("a calculation must return Sections of uint16, one for each of its batch")


def server_heights(heights: AnyArray, floor: int) -> AnyArray:
    """Gives each column without blocks the height of the floor, as the Hytale server does."""
    return namespace_of(heights).where(heights == NO_HEIGHT, np.int32(floor), heights)


def floor_of(bounds: CellBox | None) -> int:
    """Returns what `LightBatch.floor` is in a world with these bounds."""
    return min(0, bounds.low[1]) if bounds else 0


def full_brightness(blocks: Sections) -> Sections:
    """Returns full sky light in every loaded cell."""
    slots, cells = np.asarray(blocks.slots), np.asarray(blocks.cells)
    partial = [
        n for n, slot in enumerate(slots.tolist()) if slot >= 0 and cells[slot].max() == UNLOADED
    ]
    light_slots = np.full(len(slots), ~FULL_SKY, np.int32)
    light_slots[partial] = range(len(partial))
    light = np.zeros((len(partial) + 1, *SECTION_SHAPE), np.uint16)
    light[:-1][cells[slots[partial]] != UNLOADED] = FULL_SKY
    return Sections(slots=light_slots, cells=light)
