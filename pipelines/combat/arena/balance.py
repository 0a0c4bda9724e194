"""Measures what a tap and a full hold of each weapon do, to compare them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pipelines.combat.arena.trial import Trial
from pipelines.combat.arena.yard import FULL, Places
from pipelines.combat.interactions.assets import InteractionAssets
from pipelines.combat.interactions.roots import check_button
from pipelines.combat.interactions.scheduler import Event
from pipelines.combat.interactions.stats import STAMINA
from pipelines.combat.interactions.steps.flow import check_heading
from pipelines.support.errors import AssetWarning
from pipelines.support.work import Progress

DUMMY, FIGHTER = 0, 1
"""Their ids in a trial with one dummy."""

_NEAR, _FAR = np.arange(1, 61) / 10, np.arange(61, 401) / 10  # blocks ahead
_LONGEST_COMBO, _LONGEST_PAUSE = 64, 10  # presses, and the seconds between two


class WeaponUse(NamedTuple):
    """What one press of a weapon does to a dummy that stands still.

    Attributes:
        item: The weapon's id.
        press: `tap`, or `hold` for one that lasts until the charge is full or the chain ends.
        damage: All that the dummy takes, also from projectiles and effects afterwards.
        seconds: From the press until the next can start.
        damage_per_second: The one over the other. For a combo, that of all its presses in turn.
        stamina: What the fighter spends.
        reach: The furthest blocks ahead at which a dummy is hit, to a tenth. For a projectile that
            is shot level, how far ahead it lands or goes off, or gets in 15 s. A leap adds
            nothing.
        reason: Why the damage is zero, or else empty.
        note: What was done to get damage, such as loading first, and which steps were not known.
    """

    item: str
    press: str
    damage: float = 0.0
    seconds: float = 0.0
    damage_per_second: float = 0.0
    stamina: float = 0.0
    reach: float = 0.0
    reason: str = ""
    note: str = ""


def try_weapons(
    assets: InteractionAssets,
    items: Iterable[str] | None = None,
    *,
    button: str = "Primary",
    distance: float = 2.0,
    stats: Mapping[str, float] | None = None,
    heading: str | None = None,
    progress: Progress | None = None,
) -> list[WeaponUse]:
    """Taps and holds each weapon once at a dummy, from a fresh start, and measures what it does.

    A tap that is too short to fire is held for the lowest tier. A weapon whose press only loads it
    is loaded first, and a dummy that is missed is moved to where the weapon reaches.

    Args:
        assets: The packs.
        items: The ids to try. By default all of `assets.weapons()`.
        button: The one to press.
        distance: How many blocks ahead the dummy stands.
        stats: Values that the fighter starts with. A maximum that is lower is raised.
        heading: Which way the fighter walks, such as `Left`, for the steps that ask.
        progress: Called with how many items are done, and how many there are.

    Returns:
        A row for each item's tap and hold, ready for a `DataFrame`. An item that cannot run has
        its error as the reason.

    Examples:
        >>> tap, hold = vx.try_weapons(vx.InteractionAssets(vx.EXAMPLE_PACK), ["Ash_Staff"])
        >>> tap.damage, hold.damage, hold.stamina, hold.reach
        (8.0, 20.0, 3.0, 3.8)
    """
    if isinstance(items, str):
        raise TypeError(f"items must be a list of ids, such as [{items!r}]")
    check_button(button)
    check_heading(heading)
    names = assets.weapons() if items is None else [assets.item(name).name for name in items]
    dummy, rows = ahead([distance]), []
    Trial(assets, None, None, button, 0, stats=stats or {}).check_stats()
    for done, name in enumerate(names, 1):
        tap = Trial(assets, name, None, button, 0, stats=stats or {}, heading=heading)
        rows += [_try(tap, "tap", dummy), _try(tap._replace(hold=FULL), "hold", dummy)]
        if progress:
            progress(done, len(names))
    return rows


def ahead(distances: Sequence[float] | Places) -> Places:
    """Returns the places so many blocks ahead of the fighter."""
    if not np.isfinite(distances).all():
        raise ValueError(f"the distance must be a number of blocks, not {distances[0]}")
    return np.outer(distances, (0.0, 0.0, -1.0))


def damage_in(events: Iterable[Event]) -> float:
    return sum(
        (e.details["amount"] for e in events if e.kind == "damage" and e.target == DUMMY), 0.0
    )


def unknown_steps(events: Iterable[Event]) -> dict[str, str]:
    """Returns what was reached and is not known, each with one place where it was."""
    return {event.name: event.details["place"] for event in events if event.kind == "unknown"}


def reason_for_no_damage(events: Sequence[Event]) -> str:
    last_of = {event.kind: event for event in events}
    types = {event.details["type"] for event in events if event.kind == "step"}
    if unknown := last_of.get("unknown"):
        return f"{unknown.name} is not known"
    if absent := last_of.get("absent"):
        return f"no pack has its projectile {absent.name}"
    if "DamageEntity" in types:
        return "its damage step has no amounts, or they come to 0"
    if "hit" in last_of:
        return "it hits, but with no step that deals damage"
    if "projectile" in last_of:
        return "its projectile does not hit the dummy"
    if "Selector" in types:
        return "its selector does not reach the dummy"
    if tier := _unreached_tier(events):
        return f"it fires only after a charge of {tier:g} s"
    if stat := _loaded_stat(events):
        return f"this press only loads {stat}"
    if unmet := last_of.get("unmet"):
        value, cost = unmet.details["value"], unmet.details["cost"]
        return f"it needs {cost:g} {unmet.name}, and has {value:g}"
    return "it only guards" if "Wielding" in types else "it reaches no step that attacks"


class _Use(NamedTuple):
    events: list[Event]
    seconds: float
    is_combo: bool


def _try(trial: Trial, press: str, dummy: Places) -> WeaponUse:
    assert trial.item is not None
    if trial.button not in trial.assets.item(trial.item).roots:
        return WeaponUse(trial.item, press, reason=f"it has nothing for {trial.button}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*so nothing flies", AssetWarning)  # the reason says so
        try:
            return _measure(trial, press, dummy)
        except ValueError as error:
            return WeaponUse(trial.item, press, reason=str(error))


def _measure(trial: Trial, press: str, dummy: Places) -> WeaponUse:
    item = trial.item or ""
    use, notes = _press(trial, dummy), []
    if not _attacks(use.events) and (stat := _loaded_stat(use.events)):
        trial = trial._replace(loads_first=True)
        use = _press(trial, dummy)
        notes.append(f"after a press that loads {stat}")
    if not _attacks(use.events) and (tier := _unreached_tier(use.events)):
        trial = trial._replace(hold=tier)
        use = _press(trial, dummy)
        notes.append(f"held for {tier:g} s, the least that fires")
    reached = _reached(trial, use.events)
    if len(reached) and not damage_in(use.events):
        middle = reached[len(reached) // 2]
        if damage_in((moved := _press(trial, ahead([middle]))).events):
            use, dummy = moved, ahead([middle])
            notes.append(f"with the dummy {middle:g} blocks ahead")
    if damage := damage_in(use.events):
        notes += [f"{name} is not known" for name in unknown_steps(use.events)]
    combo = use
    if (presses := _combo_length(trial, dummy) if use.is_combo else 1) > 1:
        combo = _press(trial._replace(presses=presses), dummy)
        notes.append(f"a combo of {presses} presses")
    return WeaponUse(
        item,
        press,
        damage,
        use.seconds,
        damage_per_second=damage_in(combo.events) / combo.seconds,
        stamina=-sum((min(change, 0) for change in _changes(use.events, STAMINA)), -0.0),
        reach=float(reached.max(initial=0)),
        reason="" if damage else reason_for_no_damage(use.events),
        note="; ".join(notes),
    )


def _press(trial: Trial, dummy: Places) -> _Use:
    """Runs a trial's presses, each as soon as it can start, and then their aftermath."""
    yard, root = trial.prepared(dummy), trial.started_root()
    start, events = yard.arena.time, list(yard.press(trial.button, trial.hold, trial.root))
    for _ in range(trial.presses - 1):
        events += [*yard.wait_for(root), *yard.press(trial.button, trial.hold, trial.root)]
    seconds = yard.ready_at(root) - start
    return _Use([*events, *yard.settle()], seconds, bool(yard.fighters[0].activity.combos))


def _combo_length(trial: Trial, dummy: Places) -> int:
    """Returns after how many presses in a row a weapon's combos are as after the first."""
    yard, after_first = trial.prepared(dummy), None
    for presses in range(_LONGEST_COMBO):
        list(yard.press(trial.button, trial.hold, trial.root))
        combos = dict(yard.fighters[0].activity.combos)
        if combos == after_first:
            return presses
        if yard.ready_at(trial.started_root()) - yard.arena.time > _LONGEST_PAUSE:
            return presses + 1
        after_first = after_first or combos
        list(yard.wait_for(trial.started_root()))
    return _LONGEST_COMBO


def _reached(trial: Trial, events: Sequence[Event]) -> Places:
    """Returns the distances ahead at which a dummy is hit, or else where the projectiles end."""
    if any(event.kind == "projectile" for event in events):
        return np.unique(np.round([-end[2] for end in trial.landings()], 1))
    if not _attacks(events):
        return np.zeros(0)
    near = _NEAR[trial.first_hits(ahead(_NEAR)) >= 0]
    if len(near) and near[-1] < _NEAR[-1]:  # as for nearly all, so the long line is spared
        return near
    return np.concatenate([near, _FAR[trial.first_hits(ahead(_FAR)) >= 0]])


def _attacks(events: Iterable[Event]) -> bool:
    return any(
        event.kind in ("projectile", "explosion") or event.details.get("type") == "Selector"
        for event in events
    )


def _changes(events: Iterable[Event], stat: str) -> list[float]:
    """Returns the changes that steps made to one of the fighter's stats."""
    own = (e for e in events if (e.kind, e.entity, e.name) == ("stat", FIGHTER, stat))
    return [event.details["change"] for event in own if "regenerated" not in event.details]


def _loaded_stat(events: Sequence[Event]) -> str | None:
    """Returns a stat that the press lacked, and then raised."""
    lacking = (event.name for event in events if event.kind == "unmet")
    return next((stat for stat in lacking if sum(_changes(events, stat)) > 0), None)


def _unreached_tier(events: Iterable[Event]) -> float | None:
    """Returns the lowest tier of a charge that was released before it."""
    return next((e.details["needed"] for e in events if e.kind == "undercharged"), None)
