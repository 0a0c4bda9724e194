"""The step that finds targets, and starts a fork for each."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxcore import Horizontal, Stab
from pipelines.combat.interactions.chain import Actor, Chain, Steps, Sweep
from pipelines.combat.interactions.cooldowns import TIME_SLACK
from pipelines.combat.interactions.keys import ROOT, Keys, Reference
from pipelines.combat.interactions.steps.base import FAILED, NEXT, Step
from pipelines.combat.melee.areas import AOECircle, AOECylinder, Raycast

_WIDEST_AREA = 30
_MATCHERS: dict[str, Callable[[Actor], bool]] = {
    "Player": lambda entity: entity.kind == "Player",
    "Vulnerable": lambda entity: not entity.invulnerable,
}


class Pick(NamedTuple):
    target: Any  # an entity or a cell
    point: tuple[float, ...]
    distance: float


class _HitRule(NamedTuple):
    matchers: list[tuple[str, bool]]  # with whether each is inverted
    root: Reference | None

    def matches(self, entity: Actor) -> bool:
        tests = ((_MATCHERS.get(kind), is_inverted) for kind, is_inverted in self.matchers)
        return all(test and test(entity) != is_inverted for test, is_inverted in tests)


class Selecting(Step):
    def read(self, keys: Keys) -> None:
        shape = keys.within("Selector")
        kind = self._kind = shape.text("Id")
        if kind is None:
            raise shape.error("Id is missing")
        self.selector = _SELECTORS[kind](shape) if kind in _SELECTORS else None
        self._sweeps = isinstance(self.selector, Stab | Horizontal)  # and so needs time to pass
        self._on_entity, self._on_block = (
            keys.reference(k, ROOT) for k in ("HitEntity", "HitBlock")
        )
        self._rules = list(map(_read_rule, keys.objects("HitEntityRules")))
        self._fails_on = keys.choice("FailOn", ("Neither", "Entity", "Block", "Either"))
        self._wants_blocks = bool(self._on_block) or self._fails_on in ("Block", "Either")
        self._spares_owner: bool = keys.flag("IgnoreOwner", True)
        matchers = {kind for rule in self._rules for kind, _ in rule.matchers}
        self.unknown = [f"the matcher {name}" for name in matchers - _MATCHERS.keys()]
        self.unknown += [] if self.selector else [f"the selector {kind}"]

    def run(self, chain: Chain) -> Steps:
        entities: set[Actor] = set()
        cells: set[tuple[int, ...]] = set()
        after, nearest = 0.0, math.inf
        while True:
            elapsed = chain.elapsed
            is_last = elapsed >= self.run_time - TIME_SLACK
            before, after = after, 1.0 if is_last else elapsed / self.run_time
            if self.selector and (not self._sweeps or (self.run_time and before != after)):
                hit, struck = yield Sweep(self.selector, before, after, self._wants_blocks)
                if type(self.selector) is Raycast:  # its best entity so far stays in the running
                    hit, struck = ([p for p in ps if p.distance < nearest] for ps in (hit, struck))
                    nearest = hit[0].distance if hit else nearest
                if hit or struck:
                    self._hit_entities(chain, hit, entities)
                    self._hit_blocks(chain, struck, cells)
            if is_last:
                break
            yield
        chain.spend(self.run_time)
        found_any = {"Entity": entities, "Block": cells, "Either": entities or cells}
        return NEXT if found_any.get(self._fails_on, True) else FAILED

    def _hit_entities(self, chain: Chain, picks: list[Pick], earlier: set[Actor]) -> None:
        for entity, point, _ in picks:
            if entity in earlier or (self._spares_owner and entity is chain.owner):
                continue
            chain.emit("hit", self.name, entity, selector=self._kind, point=point)
            usual = self._on_entity if entity.is_vulnerable else None
            root = next(
                (rule.root for rule in reversed(self._rules) if rule.matches(entity)), usual
            )
            if root:
                hit: Any = {"target": entity, "block": None, "point": point, "detail": None}
                chain.fork(root.follow(), earlier_hits=len(earlier), **hit)
            earlier.add(entity)

    def _hit_blocks(self, chain: Chain, picks: list[Pick], earlier: set[tuple[int, ...]]) -> None:
        for cell, point, _ in picks:
            if cell not in earlier:
                earlier.add(cell)
                chain.emit("hit_block", self.name, cell=cell, point=point)
                if self._on_block:
                    chain.fork(self._on_block.follow(), target=None, block=cell, point=point)


def _read_rule(keys: Keys) -> _HitRule:
    matchers = [(each.text("Type", ""), each.flag("Invert")) for each in keys.objects("Matchers")]
    return _HitRule(matchers, keys.reference("Next", ROOT))


def _read_stab(keys: Keys) -> Stab:
    start, end = _distances(keys)
    left, right, bottom, top = (
        keys.number(f"Extend{side}", 1) for side in ("Left", "Right", "Bottom", "Top")
    )
    offsets = tuple(map(keys.angle, ("YawOffset", "PitchOffset", "RollOffset")))
    return Stab(start, end, left, right, bottom, top, offsets, keys.flag("TestLineOfSight"))


def _read_horizontal(keys: Keys) -> Horizontal:
    if "Direction" not in keys:
        raise keys.error("Direction is missing")
    return Horizontal(
        keys.angle("Length"),
        *_distances(keys),
        keys.number("ExtendBottom", 1),
        keys.number("ExtendTop", 1),
        tuple(map(keys.angle, ("YawStartOffset", "PitchOffset", "RollOffset"))),
        keys.choice("Direction", ("ToLeft", "ToRight")) == "ToLeft",
        keys.flag("TestLineOfSight", True),
    )


def _read_raycast(keys: Keys) -> Raycast:
    return Raycast(
        keys.number("Distance", 30, least=0),
        keys.vector("Offset"),
        keys.flag("IgnoreFluids"),
        keys.flag("IgnoreEmptyCollisionMaterial"),
        keys.text("BlockTag"),
    )


def _distances(keys: Keys) -> tuple[float, float]:
    return keys.number("StartDistance", 0.01), keys.number("EndDistance")


def _range(keys: Keys) -> float:
    if (radius := keys.number("Range", least=0)) > _WIDEST_AREA:
        raise keys.error(f"Range may be {_WIDEST_AREA} at most, not {radius:g}")
    return radius


_SELECTORS: dict[str, Callable[[Keys], Any]] = {
    "Stab": _read_stab,
    "Horizontal": _read_horizontal,
    "AOECircle": lambda keys: AOECircle(_range(keys), keys.vector("Offset")),
    "AOECylinder": lambda keys: AOECylinder(
        _range(keys), keys.number("Height", least=0), keys.vector("Offset")
    ),
    "Raycast": _read_raycast,
}
