"""Buttons, and the comings and goings of entities."""

import gc
import math

import numpy as np
import pytest

from pipelines import (
    EXAMPLE_PACK,
    Arena,
    Bodies,
    FormatError,
    InteractionAssets,
    Stat,
    Volume,
    VolumeIndex,
    VolumeShape,
    World,
)
from pipelines.combat.arena import arena as arena_module
from tests.builders.packs import around, damage, mark, root, step
from tests.pipelines.combat.interactions.events import marks, names, of_kind, use

SLOW = step(RunTime=1, Next=mark("done"))


@pytest.fixture
def arena():
    return Arena(None, InteractionAssets(EXAMPLE_PACK))


def test_a_held_button_repeats_after_the_cooldown(fighter_with):
    clicks = step("FirstClick", Click=mark("click"), Held=mark("held"))
    fighter = fighter_with(mark("once"), buttons={"Use": root(clicks)})
    assert names(use(fighter, hold=1)) == ["once"]
    fighter.press("Use", hold=1)
    assert marks(fighter.arena.run(2)) == [(60, "click"), (71, "held"), (82, "held")]


@pytest.mark.parametrize(
    ("keys", "ran"),
    [
        ({}, ["done"]),
        ({"ClickQueuingTimeout": 0.6}, ["done", "use"]),
        ({"Rules": {"BlockedBy": []}}, ["use", "done"]),
        ({"Rules": {"Interrupting": ["Primary"]}}, ["use"]),
    ],
)
def test_rules_between_chains(fighter_with, keys, ran):
    fighter = fighter_with(SLOW, buttons={"Use": root(mark("use"), **keys)})
    use(fighter, seconds=0.5)
    fighter.press("Use", hold=0)
    assert names(fighter.arena.run(2)) == ran


@pytest.mark.parametrize(("cancels", "ran"), [(True, []), (False, ["done"])])
def test_changing_the_item_aborts(fighter_with, cancels, ran):
    fighter = fighter_with(SLOW | {"CancelOnItemChange": cancels})
    use(fighter, seconds=0.5)
    fighter.item = None
    assert names(fighter.arena.run(2)) == ran


def test_the_dead_stop_and_take_no_more_damage(fighter_with):
    fighter = fighter_with(SLOW, buttons={"Use": root(around(damage(60)))})
    fighter.press()
    for _ in range(3):
        fighter.arena.spawn((0, 0, 4), item="Tool").press("Use", hold=0)
    events = fighter.arena.run(2)
    assert sum(event.target == fighter.id for event in of_kind(events, "damage")) == 2
    assert fighter.id in [event.entity for event in of_kind(events, "death")]
    assert names(events) == [] and not fighter.is_alive


def test_a_removed_entity_gives_its_row_to_the_last(arena):
    first, second, third = arena.spawn_many(Bodies.at(np.eye(3)), item="Ash_Staff")
    use(first, hold=9, seconds=0.1)
    arena.remove(first)
    assert arena.entities == (third, second) and third.position.tolist() == [0, 0, 1]
    assert [event.details for event in arena.run(2)] == [{"result": "aborted"}]
    with pytest.raises(ValueError, match="has been removed"):
        arena.remove(first)


def test_a_ticks_geometry_is_one_call_whatever_the_crowd(arena, monkeypatch):
    calls, select = [], arena_module.select_targets
    monkeypatch.setattr(
        arena_module, "select_targets", lambda *a, **k: calls.append(a[3]) or select(*a, **k)
    )
    feet = [(10 * n, 0, -2 * side) for n in range(200) for side in (0, 1)]
    fighters = arena.spawn_many(Bodies.at(feet, [0, math.pi] * 200), item="Ash_Staff")
    for fighter in fighters:
        fighter.press(hold=0)
    arena.run(1)
    assert list(map(len, calls)) == [400] * 6 and {each.health for each in fighters} == {92}


def test_volume_events_come_with_the_others():
    volumes = VolumeIndex()
    volumes.mark_changed(Volume("ring", (5, 0, 0), VolumeShape.cylinder(1, 1)))
    arena = Arena(None, InteractionAssets(EXAMPLE_PACK), volumes=volumes)
    assert arena.tick() == []
    walker = arena.spawn((0, 0, 0))
    arena.bodies.position[walker.row, 0] = 5
    assert [event[:4] for event in arena.tick()] == [
        (1, "ENTER", 0, "ring"),
        (1, "TICK", 0, "ring"),
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda arena: arena.spawn((0, math.nan, 0)), r"positions\[1\] must be finite"),
        (lambda arena: arena.spawn((0, 0, 0), item="Axe"), "no pack has the item 'Axe'"),
        (lambda arena: arena.spawn((0, 0, 0)).press("Left"), "a button is one of Primary"),
        (lambda arena: arena.spawn((0, 0, 0)).release("primary"), "a button is one of"),
        (lambda arena: arena.spawn((0, 0, 0), stats={"Health": Stat(9)}), "a finite maximum"),
        (lambda arena: setattr(arena.spawn((0, 0, 0)), "position", 3), r"the shape \(3,\)"),
        (lambda arena: arena.spawn((0, 0, 0)).press(hold=-1), "hold must be 0 seconds or more"),
        (lambda arena: arena.spawn((0, 0, 0)).damage(math.nan), "damage must be finite"),
    ],
)
def test_bad_arguments_are_explained(arena, call, message):
    with pytest.raises(ValueError, match=message):
        call(arena)


def test_a_click_that_cancels_a_charge_comes_before_its_repeat(fighter_with):
    buttons = {
        "Use": root(step("Charging", AllowIndefiniteHold=True)),
        "Pick": root(step("Wielding")),
    }
    fighter = fighter_with(SLOW, buttons=buttons)
    for button in buttons:
        fighter.press(button)
        fighter.arena.run(1)
    assert fighter.is_guarding


def test_an_arrow_outlives_its_archer(arena):
    guard, archer = arena.spawn((0, 0, 0), item="Buckler"), arena.spawn((0, 0, -9))
    guard.press("Secondary")
    arena.tick()
    arena.remove(archer)
    guard.damage(4, source=archer)
    assert guard.health == 99


def test_a_selector_that_is_too_large_fails_alone(fighter_with):
    tower = {"Id": "AOECylinder", "Range": 30, "Height": 10_000}
    buttons = {"Use": root(step("Selector", Selector=tower, HitBlock=root(step())))}
    assets = fighter_with(around(damage(7)), buttons=buttons).arena.assets
    arena = Arena(World.from_array([[[0]]], ["air"]), assets)
    first, second = arena.spawn_many(Bodies.at([(0, 0, 0), (0, 0, 1)]), item="Tool")
    first.press(), second.press("Use")
    with pytest.raises(FormatError, match=r"Tool.json: Interactions.Use.*covers 36,000,000 cells"):
        arena.tick()
    assert second.health == 93


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])  # the usual state comes last
def test_a_tick_leaves_the_collector_as_it_was(switch):
    switch()
    Arena(None, InteractionAssets(EXAMPLE_PACK)).tick()
    assert gc.isenabled() == (switch is gc.enable)
