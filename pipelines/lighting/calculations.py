"""The ways of computing light, behind one protocol."""

import dataclasses
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np
from numpy.typing import NDArray

import jaxcore
from jaxcore import LightRules, LightTable, SectionBatch, Sections, Skyline
from jaxcore.light.types import FULL_SKY, NO_HEIGHT
from jaxcore.sections import SECTION_SHAPE, UNLOADED

CALCULATIONS = ("flood", "seamless", "fullbright")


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
    def name(self) -> str: ...

    def local_light(self, batch: LightBatch) -> Sections | None:
        """Returns what each section has without its neighbours; None if there is no such phase."""

    def global_light(self, batch: LightBatch, local: Sections | None) -> Sections:
        """Returns the light that is published."""


@dataclasses.dataclass(frozen=True)
class Flood:
    """The Hytale server's two phases, bit for bit."""

    name = "flood"

    def local_light(self, batch: LightBatch) -> Sections:
        heights: Any = server_heights(np.asarray(batch.skyline.heights), batch.floor)
        skyline = batch.skyline._replace(heights=heights)
        return jaxcore.local_light(batch.sections, batch.table, skyline, batch.backend)

    def global_light(self, batch: LightBatch, local: Sections | None) -> Sections:
        return jaxcore.global_light(batch.sections, batch.table, local, batch.backend)


@dataclasses.dataclass(frozen=True)
class Seamless:
    """One exact flood, as if there were no section borders."""

    name = "seamless"

    def local_light(self, batch: LightBatch) -> None:
        return None

    def global_light(self, batch: LightBatch, local: Sections | None) -> Sections:
        return jaxcore.seamless_light(batch.sections, batch.table, batch.skyline, batch.backend)


@dataclasses.dataclass(frozen=True)
class FullBright:
    """Runs another calculation, and publishes full sky light and no block light in its place."""

    inner: Calculation
    name = "fullbright"

    def __post_init__(self) -> None:
        _check_object(self.inner)

    def local_light(self, batch: LightBatch) -> Sections | None:
        return self.inner.local_light(batch)

    def global_light(self, batch: LightBatch, local: Sections | None) -> Sections:
        jax.block_until_ready(self.inner.global_light(batch, local))
        return full_brightness(batch.sections.blocks)


def as_calculation(
    given: str | Calculation, current: Calculation, rules: LightRules
) -> Calculation:
    """By name, full brightness wraps the current calculation."""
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


def check_calculation(name: str, rules: LightRules) -> None:
    if name not in CALCULATIONS:
        raise ValueError(f"unknown calculation {name!r}; choose {', '.join(CALCULATIONS)}")
    if name == "flood" and rules.name == "minecraft":
        raise ValueError(
            "flood is the Hytale server's calculation; Minecraft's rules need seamless"
        )


def server_heights(heights: NDArray[np.int32], floor: int) -> NDArray[np.int32]:
    """The server gives a column without blocks the height 0."""
    return np.where(heights == NO_HEIGHT, np.int32(min(0, floor)), heights)


def full_brightness(blocks: Sections) -> Sections:
    """Only loaded cells are lit."""
    slots, cells = np.asarray(blocks.slots), np.asarray(blocks.cells)
    partial = [
        n for n, slot in enumerate(slots.tolist()) if slot >= 0 and cells[slot].max() == UNLOADED
    ]
    light: list[Any] = [
        np.full(len(slots), ~FULL_SKY, np.int32),
        np.zeros((len(partial) + 1, *SECTION_SHAPE), np.uint16),
    ]
    light[0][partial] = range(len(partial))
    light[1][:-1][cells[slots[partial]] != UNLOADED] = FULL_SKY
    return Sections(*light)
