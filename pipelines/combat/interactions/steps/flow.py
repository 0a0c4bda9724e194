"""The steps that decide what runs next."""

import itertools
from collections.abc import Sequence

from pipelines.combat.interactions.chain import Chain, Steps
from pipelines.combat.interactions.cooldowns import TIME_SLACK
from pipelines.combat.interactions.keys import ROOT, Keys, Reference
from pipelines.combat.interactions.steps.base import FAILED, NEXT, Outcome, Step

HEADINGS = (
    "Forward",
    "Back",
    "Left",
    "Right",
    "ForwardLeft",
    "ForwardRight",
    "BackLeft",
    "BackRight",
)


def check_heading(heading: str | None) -> None:
    if heading is not None and heading not in HEADINGS:
        raise ValueError(f"a heading is None or one of {', '.join(HEADINGS)}, not {heading!r}")


class _Unbranched(Step):
    def read_branches(self, keys: Keys) -> Sequence[Reference | None]:
        return ()


class Serial(_Unbranched):
    def read(self, keys: Keys) -> None:
        self.sequence, self.run_time = keys.sequence("Interactions"), 0


class Parallel(_Unbranched):
    def read(self, keys: Keys) -> None:
        self._first, *self._others = keys.sequence("Interactions", ROOT)

    def run(self, chain: Chain) -> Steps:
        yield from chain.wait(self.run_time)
        for other in self._others:
            chain.fork(other.follow(), keeps_time=True)
        return Outcome(None, (yield self._first.follow()))


class Replace(_Unbranched):
    def read(self, keys: Keys) -> None:
        self._variable, self._default = keys.text("Var"), keys.reference("DefaultValue", ROOT)

    def run(self, chain: Chain) -> Steps:
        yield from chain.wait(self.run_time)
        item = chain.context.item
        root = (item.variables.get(self._variable) if item else None) or self._default
        return Outcome(None, root is not None and (yield root.follow()))


class Chaining(Step):
    def read(self, keys: Keys) -> None:
        self._allowance = keys.number("ChainingAllowance", least=0)
        self._combo = keys.text("ChainId", self.name or self.place)

    def read_branches(self, keys: Keys) -> Sequence[Reference | None]:
        return keys.sequence("Next")

    def run(self, chain: Chain) -> Steps:
        user, now = chain.user, chain.arena.time
        has_lapsed = (
            self._allowance and now - user.activity.combo_time > self._allowance + TIME_SLACK
        )
        entry = (
            0
            if has_lapsed
            else (user.activity.combos.get(self._combo, -1) + 1) % len(self.branches)
        )
        user.activity.combos[self._combo], user.activity.combo_time = entry, now
        yield from chain.wait(self.run_time)
        return Outcome(entry, True)


class Repeat(Step):
    """A fork that is waited for is a call. Each turn begins with the run time."""

    def read(self, keys: Keys) -> None:
        self._root, self._count = (
            keys.reference("ForkInteractions", ROOT),
            keys.number("Repeat", 1, -1),
        )
        if self._root is None:
            raise keys.error("ForkInteractions is missing")

    def run(self, chain: Chain) -> Steps:
        assert self._root is not None
        outer, chain.standing_rules = chain.standing_rules, (*chain.standing_rules, self.rules)
        try:
            for _ in itertools.count() if self._count < 0 else range(int(self._count)):
                yield from chain.wait(self.run_time)
                if not (yield self._root.follow()):
                    return FAILED
            return NEXT
        finally:
            chain.standing_rules = outer


class RunRootInteraction(Step):
    def read(self, keys: Keys) -> None:
        if not keys.text("RootInteraction"):
            raise keys.error("RootInteraction is missing")
        self._root = keys.reference("RootInteraction", ROOT)

    def run(self, chain: Chain) -> Steps:
        assert self._root is not None
        yield from chain.wait(self.run_time)
        yield self._root.follow()
        return NEXT


class MovementCondition(Step):
    """Its labels are `Failed`, which also serves any heading without a branch, and the headings."""

    def read_branches(self, keys: Keys) -> Sequence[Reference | None]:
        return [keys.reference(key) for key in ("Failed", *HEADINGS)]

    def run(self, chain: Chain) -> Steps:
        heading = chain.user.heading if chain.user.kind == "Player" else None
        check_heading(heading)
        label = 1 + HEADINGS.index(heading) if heading else 0
        yield from ()
        return Outcome(label if self.branches[label] else 0, True)


class FirstClick(Step):
    def read_branches(self, keys: Keys) -> Sequence[Reference | None]:
        return keys.reference("Click"), keys.reference("Held")

    def run(self, chain: Chain) -> Steps:
        yield from chain.wait(self.run_time)
        return Outcome(0 if chain.context.is_click else 1, True)
