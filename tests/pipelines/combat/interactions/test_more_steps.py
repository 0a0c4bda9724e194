"""Movement, pushes, cooldown charges, swapping, and branches of one's own."""

import math

import pytest

from pipelines import (
    CHARGE_CANCELLED,
    CHARGE_HELD,
    Arena,
    AssetWarning,
    Branch,
    InteractionAssets,
    try_weapons,
)
from tests.builders.packs import mark, root, step, write_pack
from tests.pipelines.combat.interactions.events import marks, names, of_kind, use


@pytest.mark.parametrize(
    ("heading", "kind", "taken"),
    [
        ("BackLeft", "Player", "back left"),
        ("Forward", "Player", "still"),
        (None, "Player", "still"),
        ("BackLeft", "Npc", "still"),
    ],
)
def test_a_movement_condition(fighter_with, heading, kind, taken):
    branches = {"BackLeft": mark("back left"), "Failed": mark("still"), "Next": mark("never")}
    fighter = fighter_with(step("MovementCondition", **branches), kind=kind)
    fighter.heading = heading
    events = use(fighter)
    assert names(events) == [taken] and of_kind(events, "end")[0].details["result"] == "finished"


def test_a_root_is_run_without_its_cooldown_and_a_block_is_never_used(simulated):
    call = step(
        "RunRootInteraction", RootInteraction="Other", Next=step("SendMessage", Message="a")
    )
    punch = step("UseBlock", Failed=step("SendMessage", Message="b"))
    fighter = simulated(call, call, roots={"Other": root(punch, Cooldown={"Cooldown": 9})})
    assert [event.details["message"] for event in of_kind(use(fighter), "action")] == [*"baba"]


def push(**keys):
    branches = {key: mark(key) for key in ("Next", "GroundNext", "CollisionNext")}
    return step("ApplyForce", **branches | keys)


@pytest.mark.parametrize(
    ("keys", "state", "ending"),
    [
        ({"Force": 16}, {}, (30, "GroundNext")),
        ({"Force": 16}, {"on_ground": True}, (3, "GroundNext")),
        ({"Force": 16}, {"movement": {"Swimming"}}, (3, "GroundNext")),
        ({"Force": 16, "GroundNext": None}, {}, (30, "Next")),
        ({"RunTime": 0.5}, {"on_ground": False}, (15, "Next")),
        ({"WaitForGround": False}, {}, (1, "Next")),
        ({"WaitForGround": False, "Duration": 0.2}, {}, (6, "Next")),
        ({"Force": 16, "WaitForCollision": True}, {"has_collided": True}, (1, "CollisionNext")),
        ({}, {"on_ground": False}, None),
    ],
)
def test_how_a_push_ends(fighter_with, keys, state, ending):
    fighter = fighter_with(push(**keys))
    for name, value in state.items():
        setattr(fighter, name, value)
    assert marks(use(fighter)) == ([ending] if ending else [])


def test_a_push_is_tilted_within_its_clamp_and_turned(fighter_with):
    forward = {"Direction": {"Z": -2}, "Force": 10, "AdjustVertical": True}
    fighter = fighter_with(push(Forces=[forward, {"Force": 1}], VerticalClamp=[-10, 30]))
    fighter.yaw, fighter.pitch = math.pi / 2, 1.2
    (action,) = of_kind(use(fighter), "action")
    assert action.details["velocity"] == pytest.approx((-10 * math.sqrt(0.75), 6, 0))
    assert action.details["change"] == "Set"


@pytest.mark.parametrize(("interrupts", "ticks"), [(False, [0, 3, 30, 60]), (True, [0, 3, 33, 63])])
def test_cooldown_charges_return_one_at_a_time(fighter_with, interrupts, ticks):
    cooldown = {"Cooldown": 0.1, "Charges": [1, 5], "InterruptRecharge": interrupts}
    fighter = fighter_with(buttons={"Primary": root(mark("throw"), Cooldown=cooldown)})
    assert [tick for tick, _ in marks(use(fighter, hold=9, seconds=2.5))] == ticks


@pytest.mark.parametrize(("kind", "second"), [("ResetCooldown", 36), ("TriggerCooldown", 126)])
def test_steps_restart_a_cooldown_and_refill_or_spend_its_charges(fighter_with, kind, second):
    restart = step(RunTime=0.2, Next=step(kind))
    primary = root(mark("use"), restart, Cooldown={"Cooldown": 1, "Charges": [4.2, 4.2]})
    events = use(fighter_with(buttons={"Primary": primary}), hold=9, seconds=4.3)
    assert marks(events)[1][0] == second


def test_a_swap_runs_the_old_items_root_and_then_the_new_ones(tmp_path):
    away = root(step(RunTime=0.2), step("ChangeActiveSlot"), step(RunTime=0.2))
    items = {
        "Old": {"Interactions": {"SwapFrom": away, "Primary": root(mark("old"))}},
        "New": {"Interactions": {"SwapTo": root(mark("drawn")), "Primary": root(mark("new"))}},
    }
    arena = Arena(None, InteractionAssets(write_pack(tmp_path, items=items)))
    fighter = arena.spawn((0, 0, 0), hotbar=["Old", None, "New"])
    fighter.swap(2)
    arena.tick()
    assert fighter.item == "Old"
    assert marks(use(fighter, hold=0.5)) == [(6, "drawn"), (13, "new")]
    fighter.swap(1)
    assert of_kind(arena.tick(), "swap")[0].details == {"slot": 1} and fighter.item is None
    with pytest.raises(ValueError, match="a slot is from 0 to 8"):
        fighter.swap(9)


@pytest.mark.parametrize("empty", [{}, root()])
def test_an_empty_root_warns_and_does_nothing(tmp_path, empty):
    call = step("RunRootInteraction", RootInteraction="Empty", Next=mark("after"))
    with pytest.warns(AssetWarning, match="list no interactions, and do nothing: Empty"):
        assets = InteractionAssets(write_pack(tmp_path, roots={"Empty": empty, "Go": root(call)}))
    fighter = Arena(None, assets).spawn((0, 0, 0))
    for name, expected in {"Empty": [], "Go": ["after"]}.items():
        fighter.press(hold=0, root=name)
        assert names(fighter.arena.run(1)) == expected and not fighter.is_busy


@pytest.mark.parametrize(
    ("path", "expected"),
    [(["Lucky"], ["lucky"]), (["Faces", 1], ["two"]), (["By", "Day"], ["day"]), (["Absent"], [])],
)
def test_a_type_of_ones_own_chooses_any_branch(fighter_with, path, expected):
    branches = {"Lucky": mark("lucky"), "Faces": [mark("one"), mark("two")], "Next": mark("next")}
    dice = step("Dice", By={"Day": mark("day")}, **branches)
    fighter = fighter_with(dice, mark("end"), types={"Dice": lambda *_: Branch(*path)})
    assert names(use(fighter)) == [*expected, "end"]


def test_the_entities_in_a_sphere_come_nearest_first(fighter_with):
    arena = fighter_with(step()).arena
    rim, _, near = (arena.spawn(place) for place in [(3, 4, 0), (3, 4, 0.1), (0, 0, 1)])
    assert arena.entities_in_sphere((0, 0, 0), 5) == [arena.entities[0], near, rim]


def test_the_names_of_the_charges_without_a_release():
    assert (CHARGE_HELD, CHARGE_CANCELLED) == (-1, -2)


def test_every_blow_of_a_combo_counts_in_the_damage_a_second(tmp_path):
    def tap(*amounts):
        def blow(amount):
            hurt = step("DamageEntity", DamageCalculator={"BaseDamage": {"Physical": amount}})
            selector = {"Id": "Stab", "EndDistance": 3}
            return step("Selector", RunTime=0.5, Selector=selector, HitEntity=root(hurt))

        combo = step("Chaining", ChainingAllowance=2, Next=list(map(blow, amounts)))
        tool = {"Interactions": {"Primary": root(combo, RequireNewClick=True)}}
        pack = write_pack(tmp_path / str(amounts[-1]), items={"Tool": tool})
        return try_weapons(InteractionAssets(pack), ["Tool"])[0]

    even, rising = tap(2, 2, 2), tap(2, 2, 20)
    assert (rising.damage, rising.note) == (2, "a combo of 3 presses")
    assert even.damage_per_second == pytest.approx(2 / even.seconds)
    assert rising.damage_per_second == pytest.approx(4 * even.damage_per_second)
