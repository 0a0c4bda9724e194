"""What an arena does beside its chains: flight, explosions, and the passing of time."""

from __future__ import annotations

import itertools
import warnings
from typing import TYPE_CHECKING

import numpy as np

import jaxcore
from jaxcore import Box, FlightStatus, look_ray
from pipelines.combat.arena.buttons import Buttons, make_way
from pipelines.combat.arena.entity import Entity
from pipelines.combat.arena.flights import Flights, Hitboxes, Impact
from pipelines.combat.arena.projectile import Projectile
from pipelines.combat.arena.roster import Roster
from pipelines.combat.interactions.assets import assets_of_kind, find_asset
from pipelines.combat.interactions.chain import Activity, Actor, Chain, Context, Press
from pipelines.combat.interactions.cooldowns import TIME_SLACK
from pipelines.combat.interactions.damage import take_damage
from pipelines.combat.interactions.keys import ALL_NOUNS, EFFECT, MODEL, STAT, Keys, name_of
from pipelines.combat.interactions.projectiles import Explosion
from pipelines.combat.interactions.scheduler import Scheduler
from pipelines.combat.interactions.stats import STAMINA, StatType
from pipelines.combat.melee.picks import rows_of
from pipelines.queries.projectiles import explosion_damage
from pipelines.support.errors import AssetWarning, FormatError
from pipelines.world.world import World

if TYPE_CHECKING:
    from pipelines.combat.arena.arena import Arena

_EVENTS = {
    FlightStatus.BOUNCED: ("bounce", "ProjectileBounce"),
    FlightStatus.HIT: ("hit", "ProjectileHit"),
    FlightStatus.MISSED: ("miss", "ProjectileMiss"),
}


class Simulation:
    """The state of one arena, which its steps and its entities act through.

    Attributes:
        scheduler: Runs the chains, and collects their events.
        buttons: The presses that may still start something.
        roster: The entities and their bodies.
        ids: Gives each entity and projectile its id.
        ground: Whose blocks stop projectiles and explosions, in place of the arena's world.
        stat_types: The assets of stats.
        projectiles: By id, in flight or at rest.
    """

    def __init__(self, arena: Arena, seed: int | None) -> None:
        self.arena, self.scheduler, self.buttons = arena, Scheduler(seed), Buttons()
        self.roster, self.ids = Roster(), itertools.count()
        self.ground: World | None = None
        found = assets_of_kind(arena.assets, STAT)
        self.stat_types: dict[str, StatType] = {kind.name: kind for kind in found}
        self.projectiles: dict[int, Projectile] = {}
        self._flights, self._removed = Flights(), dict[Actor, None]()
        self._hitboxes: Hitboxes | None = None
        self._absent: set[str] = set()

    def begin_tick(self) -> None:
        now, rate = self.arena.time, self.arena.tick_rate
        for entity in self.roster.entities:
            if entity.is_alive:
                try:
                    entity.vitals.tick(now, 1 / rate)
                except FormatError as error:
                    self.scheduler.errors.append(error)
        if not self._flights.is_empty:
            self._hitboxes = self._hitboxes or Hitboxes(self.roster.entities)
            for impact in self._flights.tick(self._grid(), self._hitboxes, self.arena.bodies, rate):
                self._land(impact)
        for projectile in self.projectiles.values():
            if projectile.ends_at <= now + TIME_SLACK:
                self._expire(projectile)

    def end_tick(self) -> None:
        """Takes away what steps have removed. That waits until now, so that their forks can run."""
        removed, self._removed = self._removed, {}
        for each in removed:
            self.scheduler.emit("removed", each, "", None)
            if isinstance(each, Entity):
                self.arena.remove(each)
            elif isinstance(each, Projectile):
                self.scheduler.abort(each.activity.chains)
                self.projectiles.pop(each.id).is_moving = False
        self._flights.drop_stopped()

    def has_aftermath(self) -> bool:
        """Returns whether a projectile or an effect that ends has yet to do something."""
        return any(
            each.is_moving or each.activity.chains or each.asset.explosion
            for each in self.projectiles.values()
        ) or any(each.vitals.is_pulsing for each in self.roster.entities)

    def note_comings_and_goings(self) -> None:
        self._hitboxes = None

    def launch(self, chain: Chain, namespace: str, given: str | Keys) -> None:
        user, name = chain.user, name_of(given)
        eye, look = look_ray(user.position, user.eye_height, user.yaw, user.pitch)
        details: dict[str, object] = {"origin": eye.tolist(), "direction": look.tolist()}
        if (asset := find_asset(self.arena.assets, namespace, given)) is None:
            chain.emit("projectile", name, None, **details)
            self._note_absent(chain, namespace, name)
            return
        start = asset.launch(np.asarray(eye), float(user.yaw), float(user.pitch))
        details |= {"position": start[0].tolist(), "velocity": start[1].tolist()}
        box = find_asset(self.arena.assets, MODEL, asset.model) or asset.physics.box
        asset = asset._replace(physics=asset.physics._replace(box=box))
        activity = Activity(self.scheduler, self)
        projectile = Projectile(next(self.ids), asset, chain.owner, start, activity)
        self.projectiles[projectile.id] = projectile
        self._flights.add(projectile, asset.physics)
        chain.emit("projectile", name, None, projectile=projectile.id, **details)
        self._start_root(projectile, "ProjectileSpawn")

    def explode(self, explosion: Explosion, centre: np.ndarray, source: Actor) -> None:
        point = tuple(centre.tolist())
        self.scheduler.emit("explosion", source, "", None, centre=point, radius=explosion.radius)
        near = self.arena.entities_in_sphere(centre, explosion.radius) if explosion.damage else []
        if not (hurt := [entity for entity in near if entity.is_vulnerable]):
            return
        bodies = rows_of(self.arena.bodies, [entity.row for entity in hurt])
        harm = explosion_damage(
            self._grid(),
            centre,
            bodies.position,
            Box(bodies.low, bodies.high),
            explosion.damage,
            explosion.radius,
            explosion.falloff,
        )
        for entity, amount in zip(hurt, harm.tolist(), strict=True):
            if amount > 0:
                amounts = {"Environment": amount}
                take_damage(entity, amounts, source, explosion.knockback, meets_guard=False)

    def remove(self, entity: Actor) -> None:
        is_there = (
            entity.place.row is not None
            if isinstance(entity, Entity)
            else entity.id in self.projectiles
        )
        if is_there:
            self._removed[entity] = None

    def apply_effect(self, entity: Actor, given: str | Keys, source: Actor | None) -> None:
        effect = find_asset(self.arena.assets, EFFECT, given)
        if effect is None or not isinstance(entity, Entity):
            entity.effects.add(name_of(given))
        elif entity.is_alive:
            entity.vitals.apply(effect, source)

    def clear_effect(self, entity: Actor, name: str) -> bool:
        cleared = {active for active in entity.effects if active.lower() == name.lower()}
        entity.effects -= cleared
        if isinstance(entity, Entity):
            entity.vitals.drop_cleared()
        return bool(cleared)

    def take_slot(self, entity: Actor, slot: int) -> None:
        """Makes an entity hold what is in a slot, and aborts the chains that a change cancels."""
        if not isinstance(entity, Entity):
            return
        activity = entity.activity
        is_other = slot != activity.slot or activity.hotbar[slot] is not activity.item
        activity.slot, activity.item = slot, activity.hotbar[slot]
        if is_other:
            self.scheduler.abort(
                chain
                for chain in activity.chains
                if chain.step and chain.step.cancels_on_item_change
            )
            entity.vitals.take_item()

    def note_hit(self, entity: Actor) -> float:
        """Notes the time of a hit, and returns the factor on the entity's knockback."""
        if not isinstance(entity, Entity):
            return 1.0
        entity.vitals.hurt_at = self.arena.time
        return entity.vitals.knockback_factor

    def breaks_stamina_itself(self) -> bool:
        """Returns whether the asset of Stamina has a root for running out."""
        return STAMINA in self.stat_types and self.stat_types[STAMINA].at_minimum is not None

    def _grid(self) -> jaxcore.Grid | None:
        world = self.ground or self.arena.world
        return None if world is None else world.grid

    def _note_absent(self, chain: Chain, namespace: str, name: str) -> None:
        chain.emit("absent", name)
        if name not in self._absent:
            self._absent.add(name)
            message = f"no pack has the {ALL_NOUNS[namespace]} {name}, so nothing flies"
            warnings.warn(message, AssetWarning, stacklevel=2)

    def _land(self, impact: Impact) -> None:
        projectile, target, asset = impact.projectile, impact.target, impact.projectile.asset
        kind, event = _EVENTS[impact.status]
        what = (
            {"selector": "Projectile", "part": impact.detail} if target else {"cell": impact.cell}
        )
        where = {"point": tuple(projectile.position.tolist()), "normal": impact.normal}
        details = {"projectile": projectile.id, **where, **what}
        self.scheduler.emit(kind, projectile.owner, asset.name, target, **details)
        if asset.dead_times and not projectile.is_moving:
            projectile.ends_at = self.arena.time + asset.dead_times[target is None]
        try:
            if asset.damage and target and target.is_vulnerable:
                take_damage(target, {"Projectile": asset.damage}, projectile.owner, knockback=0)
            self._start_root(projectile, event, impact)
        except FormatError as error:
            self.scheduler.errors.append(error)

    def _expire(self, projectile: Projectile) -> None:
        if projectile.asset.explosion and not projectile.is_moving:
            self.explode(projectile.asset.explosion, projectile.position, projectile.owner)
        self.remove(projectile)

    def _start_root(self, projectile: Projectile, event: str, impact: Impact | None = None) -> None:
        reference = projectile.asset.roots.get(event)
        owner, now = projectile.owner, self.arena.time
        if reference is None or not make_way(projectile, event, reference.follow().rules):
            return
        context = Context(projectile, owner.activity.item, Press(event, now, now), owner=owner)
        if impact:
            point = tuple(projectile.position.tolist())
            context = context._replace(
                target=impact.target, block=impact.cell, point=point, detail=impact.detail
            )
        self.scheduler.launch_event(Chain(reference.follow(), context))
