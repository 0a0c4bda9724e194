"""The values of `DataVersion` at which the game changed what it saves."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

NUMBERED = 1343  # 1.12.2, the last game that numbered its blocks
FLATTENED_STRUCTURES = 1450  # structure files name blocks as 1.13 does
PALETTES = 1451  # chunks name their blocks, where they had numbered them
STATUS = 1519  # 1.13: every chunk has a `Status`
UNSTATED = 1631  # 1.13.2, which WorldEdit takes a schematic without a version for
MODERN_LIGHT = 1901  # the light rules of 1.14
OLDEST_WRITTEN = 1952  # 1.14
PADDED_WORDS = 2529  # no palette index runs across two words
NETHER_UPDATE = 2566  # 1.16
CUSTOM_HEIGHTS = 2685  # a dimension's type can set its height
DEEP_OVERWORLD = 2825  # the overworld reaches from -64 to 320
NO_LEVEL = 2844  # a chunk lists all its sections, at its root
TEXT_STEPS = (4290, 4291, 4292)  # text is NBT, where it was a string of JSON
SKY_IN_THE_END = 4537
DIMENSIONS_FOLDER = 4772  # the three built-in dimensions moved into `dimensions/`
LAST_TABULATED = 4790  # 26.1.2; of later games we know only the new blocks
BEDS_WITHOUT_ENTITY = 4885
SULFUR, POPLARS = 4903, 5023  # 26.2 and 26.3, which brought those blocks

# A snapshot gets the number of the release that it leads to, as Paper has no snapshots.
_PAPER_LIGHT_VERSIONS = {4537: 10, 3451: 9, 3077: 8, NO_LEVEL: 7, 2724: 5}

# Upgrades that discard the light of older chunks.
_RELIGHTS_ALL = (1961, 3451, 4537)
_RELIGHTS_GENERATED_OVERWORLD = 2832
_RELIGHTS_UNLIT = 3077


class UntranslatableError(ValueError):
    """A payload cannot be taken to another version. The message says why."""


class Crossing(NamedTuple):
    """The way from the version that some data has to the one that it must have."""

    old: int
    new: int

    @property
    def is_upwards(self) -> bool:
        return self.old < self.new

    def passes(self, step: int) -> bool:
        return min(self) < step <= max(self)

    def refuse(self, steps: Iterable[int], what: str = "them") -> None:
        """Raises if any of some steps lies on the way."""
        if step := min(filter(self.passes, steps), default=None):
            raise UntranslatableError(
                f"the game changed how it stores {what} at DataVersion {step}, between their "
                f"{self.old} and the target's {self.new}"
            )


@functools.cache
def paper_light_version(version: int) -> int | None:
    """Returns the `starlight.light_version` by which Paper knows a chunk of this version as lit."""
    for first, number in _PAPER_LIGHT_VERSIONS.items():
        if version >= first:
            return number
    return None


def upgrade_discards_light(
    version: int, game_version: int, *, is_lit: bool, in_generated_overworld: bool
) -> bool:
    """Returns whether a game throws away the light of an older chunk when it loads it."""
    steps = [*_RELIGHTS_ALL]
    if in_generated_overworld:
        steps.append(_RELIGHTS_GENERATED_OVERWORLD)
    if not is_lit:
        steps.append(_RELIGHTS_UNLIT)
    return any(version < step <= game_version for step in steps)
