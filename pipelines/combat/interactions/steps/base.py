"""What all steps have in common."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from pipelines.combat.interactions.chain import Chain, Steps
from pipelines.combat.interactions.keys import INTERACTION, Keys, Reference
from pipelines.combat.interactions.program import Program, compile_program
from pipelines.combat.interactions.roots import Rules


class Outcome(NamedTuple):
    label: int | None  # the branch to take
    succeeded: bool


NEXT, FAILED, NO_BRANCH = Outcome(0, True), Outcome(1, False), Outcome(None, True)


class Step:
    """A `Simple` step: it acts on its first tick and then, unless it failed, waits its run time.

    Attributes:
        name: Its id, or its parent's. An inline one without a parent has none.
        branches: By label. Here they are `Next` and `Failed`.
        sequence: What follows it whatever happens.
        unknown: The names in it that mean nothing here.
    """

    sequence: Sequence[Reference] = ()
    unknown: Sequence[str] = ()

    def __init__(self, name: str, keys: Keys) -> None:
        self.name, self.type, self.place = name, keys.text("Type"), keys.place
        self.run_time = keys.number("RunTime", least=0)
        self.speed_multiplier = keys.number("HorizontalSpeedMultiplier", 1)
        self.cancels_on_item_change: bool = keys.flag("CancelOnItemChange", True)
        self.rules = Rules.read(keys)
        self.read(keys)
        self.branches = self.read_branches(keys)

    def __str__(self) -> str:
        return f"{self.type} {self.name}".strip()

    @functools.cached_property
    def operations(self) -> Program:
        return compile_program([Reference(INTERACTION, self.name, self.place, self)])

    def read(self, keys: Keys) -> None:
        """Reads the keys of its own type."""

    def read_branches(self, keys: Keys) -> Sequence[Reference | None]:
        return keys.reference("Next"), keys.reference("Failed")

    def act(self, chain: Chain) -> bool:
        return True

    def run(self, chain: Chain) -> Steps:
        if not self.act(chain):
            return FAILED
        if self.run_time:
            yield from chain.wait(self.run_time)
        return NEXT
