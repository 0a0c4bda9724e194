"""What became of a save's chunks in a job."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Mapping
from typing import TypedDict


class LearntRow(TypedDict):
    """A row of a table of blocks, with the cells that voted for it and the keys in doubt."""

    opacity: str
    light: list[int]
    cells: int
    guessed: list[str]


@dataclasses.dataclass
class RelightReport:
    """What `relight_world` did. In a store, a shard counts as a chunk.

    Attributes:
        regions: The number of regions.
        resumed: Of those, the ones that an earlier run had finished.
        lit: Chunks that now hold fresh light.
        changed: Of those, the ones that did not hold just that before.
        rim: Of those lit, the ones with an unknown neighbour, marked for the game to finish.
        guessed: Of those lit, the ones near a guess, which are marked for the game to finish too.
        kept: Chunks near a guess whose light from the game may be better, left as they were.
        unfinished: Chunks that the game has not finished generating, left as they were.
        too_old: Chunks of Minecraft 1.13 or older, whose light rules differ, left as they were.
        damaged: What could not be read, with the cause. It is carried over as it was.
        unknown_blocks: The names that have no definition, and their numbers of cells.
        lost_on_upgrade: Of those lit, the ones that are so much older than the save's game that it
            will discard their light when it loads them, and light them itself.
        passed_over: What belongs to the world and was not lit, each with the reason.
        notes: Oddities that the game warns of and goes past, as the job did.
        learnt: The unknown states whose emission and opacity the stored light has settled, as rows
            of a table of blocks.
        guesses: The same for the others. A row's `guessed` lists the keys that are in doubt.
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
    guessed: int = 0
    kept: int = 0
    learnt: dict[str, LearntRow] = dataclasses.field(default_factory=dict)
    guesses: dict[str, LearntRow] = dataclasses.field(default_factory=dict)

    def _add(self, other: RelightReport) -> None:
        for name, value in vars(other).items():
            if name == "unknown_blocks":
                self._add_unknown(value)
            elif isinstance(value, dict):
                getattr(self, name).update(value)
            else:
                setattr(self, name, getattr(self, name) + value)

    def _add_unknown(self, counts: Mapping[str, int]) -> None:
        total = collections.Counter(self.unknown_blocks) + collections.Counter(counts)
        self.unknown_blocks = dict(total.most_common())
