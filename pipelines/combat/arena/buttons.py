"""Decides which presses start chains: by clicks, cooldowns and the rules between chains."""

import functools
from collections.abc import Iterator

from pipelines.combat.arena.entity import Entity
from pipelines.combat.interactions.chain import Actor, Chain, Context, Press
from pipelines.combat.interactions.cooldowns import TIME_SLACK
from pipelines.combat.interactions.keys import Keys, Reference
from pipelines.combat.interactions.roots import BUTTONS, SWAP_FROM, Root, Rules
from pipelines.combat.interactions.steps.handling import ChangeActiveSlot
from pipelines.formats.trees import Tree


class Buttons:
    """The presses of all entities that may still start something."""

    def __init__(self) -> None:
        self._open: dict[Press, Entity] = {}
        self._new: list[Entity] = []

    def note(self, entity: Entity, press: Press) -> None:
        self._open[press] = entity
        if press.button in BUTTONS:  # a swap is no click that could cancel a charge
            self._new.append(entity)
            entity.activity.new_presses.append(press)

    def end_tick(self) -> None:
        while self._new:
            self._new.pop().activity.new_presses.clear()

    def take(self) -> list[tuple[Press, Entity]]:
        """Returns the open presses, clicks before repeats. `offer` keeps some of them open."""
        taken, self._open = self._open, {}
        return sorted(taken.items(), key=lambda pair: not pair[0].is_fresh)

    def offer(self, press: Press, entity: Entity) -> Chain | None:
        """Returns the chain that a press starts in this tick, if any."""
        now, root = entity.arena.time, _root_of(press, entity)
        if (
            root is None
            or not entity.is_alive
            or entity.activity.presses[press.button] is not press
        ):
            return None
        is_held = press.is_held(now)
        is_click = press.is_fresh and (
            is_held or now <= press.time + root.click_timeout + TIME_SLACK
        )
        if not (is_click or (is_held and not root.requires_new_click)):
            return None
        self._open[press] = entity
        timer = entity.activity.cooldowns[root.cooldown_id]
        ready_at = timer.charged_at if is_click and root.click_bypasses_cooldown else timer.ready_at
        if now < ready_at - TIME_SLACK or not make_way(entity, press.button, root.rules):
            return None
        press.is_fresh = False
        timer.follow(root.cooldown_for(press.button))
        timer.spend(now)
        return Chain(root, Context(entity, entity.activity.item, press, is_click))


def _root_of(press: Press, entity: Entity) -> Root | None:
    reference = entity.activity.item.roots.get(press.button) if entity.activity.item else None
    usual = _plain_swap() if press.button == SWAP_FROM else None
    return press.root or (reference.follow() if reference else usual)


@functools.cache
def _plain_swap() -> Root:
    """Returns the root of an item that has none for being put away."""

    def refer(namespace: str, given: Tree, place: str) -> Reference:
        return Reference(namespace, given, place, ChangeActiveSlot("", Keys(given, place, refer)))

    return Root("", Keys({"Interactions": [{"Type": "ChangeActiveSlot"}]}, "a swap", refer))


def make_way(entity: Actor, button: str, rules: Rules) -> bool:
    """Interrupts the chains that a new one prevails over, unless another blocks it."""
    interrupted = set()
    for chain in entity.activity.chains:
        if chain.origin is not chain:
            continue
        running, theirs = chain.context.press.button, list(_rules_of(chain))
        if running in rules.interrupting or any(button in r.interrupted_by for r in theirs):
            interrupted.add(chain)
        elif running in rules.blockers_of(button) or any(button in r.blocking for r in theirs):
            return False
    entity.activity.runner.abort(
        chain for chain in entity.activity.chains if chain.origin in interrupted
    )
    return True


def _rules_of(chain: Chain) -> Iterator[Rules]:
    yield chain.root.rules
    yield from chain.standing_rules
    if chain.step:
        yield chain.step.rules
