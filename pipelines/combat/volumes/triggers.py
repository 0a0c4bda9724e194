"""The events of entities that enter, stay in and leave volumes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxcore.sections import SIDE
from pipelines.combat.volumes.index import VolumeIndex
from pipelines.combat.volumes.volume import Volume, check_kinds
from pipelines.world.world import World, view_of

USUAL_HEIGHT = 1.8

_PROBES = np.array([(0, 0, 0), (0, 0.5, 0), (0, 1, 0)])  # feet, middle and head
_CLOCK_SLACK = 1e-9  # seconds; a cooldown of whole ticks must not last one more by rounding

_Stay = tuple[str, Hashable]  # a volume's id and an entity's


class VolumeEvent(NamedTuple):
    """`kind` is `"ENTER"`, `"TICK"` or `"EXIT"`, and the others are ids."""

    kind: str
    volume: str
    entity: Hashable


class Triggers:
    """Follows who is inside which volume from tick to tick.

    Args:
        index: The volumes.
        world: If given, a volume rests while the chunk of its position is not loaded there.
        admits: Is given a volume and an entity's id on entry. If it is false, there is no ENTER.
    """

    def __init__(
        self,
        index: VolumeIndex,
        world: World | None = None,
        admits: Callable[[Volume, Any], bool] | None = None,
    ) -> None:
        self.index, self._world, self._admits = index, world, admits
        self._stays: dict[_Stay, bool] = {}  # whether each was activated
        self._activations: dict[_Stay, float] = {}  # when, for as long as that matters

    def tick(
        self,
        time: float,
        entities: Sequence[Hashable],
        feet: ArrayLike,
        heights: ArrayLike = USUAL_HEIGHT,
        kinds: str | Sequence[str] = "Player",
    ) -> list[VolumeEvent]:
        """Applies the index's waiting edits, and finds who enters, stays in and leaves each volume.

        An entity is inside if its feet, its middle or its head is. One that is not listed any more
        has left the world, and gets no EXIT. Nor does one whose volume was removed.

        Args:
            time: In seconds, for the cooldowns.
            entities: An id for each entity.
            feet: `[entity, 3]`.
            heights: `[entity]`, or one for all.
            kinds: `Player`, `Npc`, `ItemDrop` or `Projectile`, for each entity or for all.

        Returns:
            This tick's events, with the EXITs last.
        """
        kinds = [kinds] * len(entities) if isinstance(kinds, str) else kinds
        check_kinds(kinds)
        probes = _probes(feet, heights, len(entities), len(kinds))
        self.index.apply_pending()
        matches = self.index.query(probes)
        volumes = self.index.volumes
        self._forget_cooldowns(time, volumes)

        events, stays = [], dict[_Stay, bool]()
        rows = (matches.point // len(_PROBES)).tolist()
        for row, volume in zip(rows, matches.volume.tolist(), strict=True):
            stay = volume.id, entities[row]
            if stay in stays or kinds[row] not in volume.target_types or self._rests(volume):
                continue
            is_active = self._stays.get(stay)
            if is_active is None and (is_active := self._activates(volume, stay[1], time)):
                events.append(VolumeEvent("ENTER", *stay))
            if is_active:
                events.append(VolumeEvent("TICK", *stay))
            stays[stay] = bool(is_active)
        ended, self._stays = [stay for stay in self._stays if stay not in stays], stays
        present = set(entities) if ended else ()
        return events + [
            VolumeEvent("EXIT", v, e) for v, e in ended if e in present and v in volumes
        ]

    def _rests(self, volume: Volume) -> bool:
        if self._world is None or volume.keep_loaded:
            return False
        x, _, z = volume.position
        return not view_of(self._world).has_chunk((int(x // SIDE), int(z // SIDE)))

    def _activates(self, volume: Volume, entity: Hashable, time: float) -> bool:
        timer = volume.id, entity if volume.cooldown_mode == "PER_ENTITY" else None
        if timer in self._activations or (self._admits and not self._admits(volume, entity)):
            return False
        if volume.cooldown:
            self._activations[timer] = time
        return True

    def _forget_cooldowns(self, time: float, volumes: Mapping[str, Volume]) -> None:
        self._activations = {
            timer: since
            for timer, since in self._activations.items()
            if (volume := volumes.get(timer[0])) and time - since < volume.cooldown - _CLOCK_SLACK
        }


def _probes(feet: ArrayLike, heights: ArrayLike, count: int, kinds: int) -> np.ndarray:
    places, heights = np.asarray(feet, float), np.asarray(heights, float)
    if (places.shape != (count, 3) and places.size + count) or kinds != count:
        raise ValueError(f"{count} entities need as many kinds, and feet of the shape ({count}, 3)")
    if heights.shape not in ((), (count,)):
        raise ValueError(f"heights must be one number or {count}, not of the shape {heights.shape}")
    return places.reshape(count, 1, 3) + _PROBES * np.broadcast_to(heights, count)[:, None, None]
