"""What `voxjax weapon` prints: the timeline of one weapon, or the table of all."""

import csv
import json
import sys
from collections.abc import Sequence

from pipelines.cli.terminal import one_line, print_table
from pipelines.combat.arena.balance import (
    DUMMY,
    FIGHTER,
    WeaponUse,
    damage_in,
    reason_for_no_damage,
    unknown_steps,
)
from pipelines.combat.arena.yard import TICK_RATE
from pipelines.combat.interactions.scheduler import Event
from pipelines.formats.rays.hit_tables import as_text

_ROLES = {DUMMY: "dummy", FIGHTER: "fighter"}
_DIGITS = 6  # the assets' numbers are float32 in the game


def print_timeline(events: Sequence[Event], as_json: bool) -> None:
    events = [event for event in events if "regenerated" not in event.details]
    hits, seconds = sum(event.kind == "hit" for event in events), events[-1].tick / TICK_RATE
    damage = damage_in(events)
    reason = "" if damage else reason_for_no_damage(events)
    if as_json:
        result = {"hits": hits, "damage": damage, "seconds": seconds, "reason": reason}
        lists = {"unknown": list(unknown_steps(events)), "events": list(map(_as_row, events))}
        print(json.dumps(result | lists, indent=2))
        return
    print_steps(events)
    print(f"\nno damage: {one_line(reason)}" if reason else "")
    print(f"hits: {hits}, damage: {damage:g}, seconds: {seconds:.3f}")


def print_steps(events: Sequence[Event]) -> None:
    lines = [("tick", "time", "event", "id", "")]
    for event in filter(_is_worth_a_line, events):
        details = event.details.items()
        said = [f"{k} {_shown(v)}" for k, v in details if v is not False and v is not None]
        if event.kind == "damage" and event.target == FIGHTER:
            said.append("to the fighter")
        time, name = f"{event.tick / TICK_RATE:.3f}", one_line(event.name)
        lines.append((str(event.tick), time, event.kind, name, one_line(", ".join(said))))
    print_table(lines, ">><<<")


def print_uses(uses: Sequence[WeaponUse], as_csv: bool, as_json: bool) -> None:
    rows = [[round(v, _DIGITS) if isinstance(v, float) else v for v in use] for use in uses]
    if as_json:
        objects = [dict(zip(WeaponUse._fields, row, strict=True)) for row in rows]
        print(json.dumps({"weapons": objects}, indent=2))
    elif as_csv:
        cells = ([as_text(v) if isinstance(v, str) else v for v in row] for row in rows)
        csv.writer(sys.stdout, lineterminator="\n").writerows([WeaponUse._fields, *cells])
    else:
        header = ("item", "press", "damage", "seconds", "per second", "stamina", "reach", "")
        print_table([header, *map(_as_line, uses)], "<<>>>>><")


def _as_line(use: WeaponUse) -> tuple[str, ...]:
    damage, rate, stamina, reach = (
        f"{value:.1f}" for value in (use.damage, use.damage_per_second, use.stamina, use.reach)
    )
    said = one_line("; ".join(filter(None, (use.reason, use.note))))
    return one_line(use.item), use.press, damage, f"{use.seconds:.2f}", rate, stamina, reach, said


def _as_row(event: Event) -> dict[str, object]:
    who, target = (
        None if each is None else _ROLES.get(each, "projectile")
        for each in (event.entity, event.target)
    )
    row = {"tick": event.tick, "time": event.tick / TICK_RATE, "who": who, "target": target}
    return row | {"kind": event.kind, "id": event.name} | event.details


def _is_worth_a_line(event: Event) -> bool:
    """Steps without an id are glue, and a dummy's health only repeats the damage."""
    if event.kind == "stat":
        return event.entity != DUMMY and "regenerated" not in event.details
    return event.kind != "step" or bool(event.name)


def _shown(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_shown, value))})"
    return f"{round(value, 3) + 0.0:g}" if isinstance(value, float) else str(value)
