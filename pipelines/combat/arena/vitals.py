"""What happens to one entity's stats and effects as time passes."""

import collections
import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pipelines.combat.interactions.chain import Actor, Chain, Context, Press
from pipelines.combat.interactions.cooldowns import TIME_SLACK
from pipelines.combat.interactions.damage import take_damage
from pipelines.combat.interactions.effects import Effect
from pipelines.combat.interactions.stats import (
    HEALTH,
    STAMINA,
    RegenCondition,
    Regeneration,
    Stat,
    StatType,
    moved_limit,
)
from pipelines.combat.interactions.steps.holding import STAMINA_BROKEN
from pipelines.combat.interactions.steps.state import change_stats

if TYPE_CHECKING:
    from pipelines.combat.arena.entity import Entity

_STAT_INPUT = "EntityStatEffect"
_NO_LIMITS = Stat(0.0, 0.0, 0.0)


@dataclasses.dataclass
class _Active:
    ends_at: float
    pulses_at: float
    source: Actor | None


class Vitals:
    """Holds an entity's stats and effects, and changes them as their assets say.

    Attributes:
        stats: By id.
        is_invulnerable: Whether the caller keeps it from harm.
        own_limits: Of each stat, before the item and the effects move them.
        hurt_at: When it last took damage.
    """

    def __init__(
        self, entity: "Entity", stats: Mapping[str, Stat], types: Mapping[str, StatType]
    ) -> None:
        self._entity, self._types = entity, types
        self.stats, self.is_invulnerable = dict(stats), False
        self.own_limits, self.hurt_at = dict(stats), -math.inf
        self._active: dict[Effect, _Active] = {}
        self._waits = collections.defaultdict[Regeneration, float](float)  # the seconds left
        self._running: list[Regeneration] | None = None  # those that are not paused at a limit

    @property
    def is_protected(self) -> bool:
        return self.is_invulnerable or any(effect.protects for effect in self._active)

    @property
    def knockback_factor(self) -> float:
        return math.prod(effect.knockback for effect in self._active)

    @property
    def is_pulsing(self) -> bool:
        """Whether an effect that ends has pulses to come."""
        return any(each.pulses_at <= each.ends_at < math.inf for each in self._active.values())

    def change(self, name: str, value: float, **details: object) -> None:
        """Sets a stat within its bounds, and reports that with these details."""
        entity, runner = self._entity, self._entity.activity.runner
        former, maximum, minimum = entity.stat(name)
        value = min(max(value, minimum), maximum)
        self.stats[name] = Stat(value, maximum, minimum)
        if name == STAMINA and value == maximum and not entity.simulation.breaks_stamina_itself():
            entity.effects.discard(STAMINA_BROKEN)
        if value == former:
            return
        runner.emit("stat", entity, name, None, value=value, change=value - former, **details)
        if name == HEALTH and (former > minimum) != (value > minimum):
            self.update_vulnerable()
            if not entity.is_alive:
                runner.emit("death", entity, "", None)
                runner.abort(entity.activity.chains)
        self._follow_change(name, former)

    def update_vulnerable(self) -> None:
        """Brings the entity's flag among the bodies up to date."""
        entity = self._entity
        entity.place.roster.arrays.vulnerable[entity.row] = entity.is_vulnerable

    def grant(self, name: str, value: float) -> None:
        """Sets a stat, and raises its maximum if that is lower."""
        _, maximum, minimum = self._entity.stats.get(name, _NO_LIMITS)
        if not minimum <= value < math.inf:
            raise ValueError(f"the stat {name} must be a number from {minimum:g} up, not {value:g}")
        own = self.own_limits.get(name, _NO_LIMITS)
        self.own_limits[name] = own._replace(maximum=own.maximum + max(value - maximum, 0))
        self._set_limits(name, max(maximum, value), minimum)
        self._entity.set_stat(name, value)
        self._running = None

    def tick(self, now: float, seconds: float) -> None:
        if self._active:
            self._run_effects(now)
        if self._running is None:
            rules = (rule for kind in self._types.values() for rule in kind.regenerations)
            self._running = [rule for rule in rules if rule.has_room(self._entity.stat(rule.stat))]
        for rule in self._running:
            if self._waits[rule] <= TIME_SLACK:
                self._waits[rule] = max(self._waits[rule] + rule.interval, 0)
                self._regenerate(rule, now)
            self._waits[rule] -= seconds

    def take_item(self) -> None:
        self.move_limits()
        item = self._entity.activity.item
        for name in item.stats_to_clear if item else ():
            if name in self._entity.stats:
                self._entity.set_stat(name, self._entity.stat(name).minimum)

    def move_limits(self) -> None:
        item, by_stat = self._entity.activity.item, collections.defaultdict(list)
        of_effects = (modifier for effect in self._active for modifier in effect.modifiers)
        for modifier in (*(item.modifiers if item else ()), *of_effects):
            by_stat[modifier.stat].append(modifier)
            self.own_limits.setdefault(modifier.stat, _NO_LIMITS)
        for name, (_, maximum, minimum) in self.own_limits.items():
            minimum = moved_limit(minimum, (m for m in by_stat[name] if m.moves_minimum))
            maximum = moved_limit(maximum, (m for m in by_stat[name] if not m.moves_minimum))
            self._set_limits(name, max(maximum, minimum), minimum)
        self._running = None

    def _set_limits(self, name: str, maximum: float, minimum: float) -> None:
        value = self._entity.stat(name).value
        self.stats[name] = Stat(value, maximum, minimum)
        if not minimum <= value <= maximum:
            self.change(name, value)

    def _follow_change(self, name: str, former: float) -> None:
        """Starts the root that a stat's asset has for the limit that it has come to."""
        if (kind := self._types.get(name)) is None:
            return
        (value, maximum, minimum), entity = self._entity.stat(name), self._entity
        if {value, former} & {minimum, maximum}:
            self._running = None
        is_down = former >= 0 > value if kind.breaks_at_zero and minimum < 0 else value == minimum
        root = kind.at_minimum if is_down else kind.at_maximum if value == maximum else None
        if root and entity.is_alive:
            press = Press(_STAT_INPUT, entity.arena.time, entity.arena.time)
            context = Context(entity, entity.activity.item, press)
            entity.activity.runner.launch_event(Chain(root.follow(), context))

    def apply(self, effect: Effect, source: Actor | None) -> None:
        now, active = self._entity.arena.time, self._active.get(effect)
        if active and self._is_on(effect) and effect.overlap != "Overwrite":
            active.ends_at += effect.duration if effect.overlap == "Extend" else 0
            return
        if effect.duration:
            first_pulse = now + effect.interval if effect.interval else math.inf
            self._active[effect] = _Active(now + effect.duration, first_pulse, source)
            self._entity.effects.update([effect.name] if effect.name else [])
            self._follow(effect)
        if not effect.interval:
            self._pulse(effect, source)

    def drop_cleared(self) -> None:
        """Ends the effects whose names have been taken out of the entity's `effects`."""
        for effect in [effect for effect in self._active if not self._is_on(effect)]:
            del self._active[effect]
            self._follow(effect)

    def _is_on(self, effect: Effect) -> bool:
        return not effect.name or effect.name in self._entity.effects

    def _run_effects(self, now: float) -> None:
        self.drop_cleared()
        for effect, active in list(self._active.items()):
            if active.pulses_at <= min(now, active.ends_at) + TIME_SLACK:
                active.pulses_at += effect.interval
                self._pulse(effect, active.source)
            if active.ends_at <= now + TIME_SLACK:
                del self._active[effect]
                if all(other.name != effect.name for other in self._active):
                    self._entity.effects.discard(effect.name)
                self._follow(effect)
                self._entity.activity.runner.emit("effect_ended", None, effect.name, self._entity)

    def _follow(self, effect: Effect) -> None:
        """Brings the entity up to date with an effect that has begun or ended."""
        if effect.modifiers:
            self.move_limits()
        self.update_vulnerable()

    def _pulse(self, effect: Effect, source: Actor | None) -> None:
        entity = self._entity
        if entity.is_alive:
            change_stats(entity, effect.gains, effect.gains_percent, adds=True)
        amounts = effect.calculator.damage(0, entity.activity.runner.random)
        if amounts and entity.is_vulnerable:
            take_damage(entity, amounts, source, knockback=0, meets_guard=False)

    def _regenerate(self, rule: Regeneration, now: float) -> None:
        for condition in rule.conditions:
            if self._holds(condition, now) == condition.is_inverse:
                return
        value = rule.applied_to(self._entity.stat(rule.stat))
        self.change(rule.stat, value, regenerated=True)

    def _holds(self, condition: RegenCondition, now: float) -> bool:
        entity = self._entity
        match condition.kind:
            case "Alive" | "RegenHealth":  # the dead do not come here
                return True
            case "Wielding":
                return entity.is_guarding
            case "Charging":
                return len(entity.activity.charges) > len(entity.activity.guards)
            case "NoDamageTaken":
                return now - self.hurt_at >= condition.delay - TIME_SLACK
            case "Stat":
                return bool(condition.compare(entity.stat(condition.stat).value, condition.amount))
            case "Player":
                return entity.kind == "Player" and condition.game_mode in (None, entity.game_mode)
            case "Sprinting":
                return not entity.movement.isdisjoint(("Sprinting", "Running"))
        return condition.kind in entity.movement  # such as Gliding and Suffocating
