"""The steps other than charging and wielding."""

import math

import numpy as np
import pytest

from pipelines import EXAMPLE_PACK, Arena, InteractionAssets, Stat, World
from tests.builders.packs import around, damage, mark, root, step
from tests.pipelines.combat.interactions.events import amounts, marks, names, of_kind, use

BRANCHES = {"Next": mark("yes"), "Failed": mark("no")}
FAILING = step("Condition", Flying=True)


def test_durations_add_up_without_rounding_to_ticks(fighter_with):
    fighter = fighter_with(*[step(RunTime=0.04)] * 10, mark("a"), mark("b"))
    assert marks(use(fighter)) == [(12, "a"), (12, "b")]


def test_failure_is_a_branch_and_the_last_step_gives_the_result(fighter_with):
    events = use(
        fighter_with(step("Serial", Interactions=[FAILING | BRANCHES, mark("on"), FAILING]))
    )
    assert names(events) == ["no", "on"] and events[-1].details == {"result": "failed"}


def test_parallel_does_not_wait_for_its_forks_and_repeat_does(fighter_with):
    slow = root(step(RunTime=0.2), mark("slow"))
    repeat = step("Repeat", Repeat=2, ForkInteractions=root(step(RunTime=0.5), mark("beat")))
    fighter = fighter_with(step("Parallel", Interactions=[root(mark("first")), slow]), repeat)
    assert marks(use(fighter)) == [(0, "first"), (6, "slow"), (15, "beat"), (30, "beat")]


def test_a_combo_wraps_round_and_lapses(fighter_with):
    fighter = fighter_with(step("Chaining", ChainingAllowance=1, Next=list(map(mark, "abc"))))
    used = [names(use(fighter, seconds=pause))[0] for pause in (0.5, 1, 0.5, 0.5, 1.1, 0.5)]
    assert "".join(used) == "abcaba"


@pytest.mark.parametrize(
    ("condition", "passes"),
    [
        (step("StatsCondition", Costs={"Mana": 5, "Health": 100}), True),
        (step("StatsCondition", Costs={"Mana": 5.1}), False),
        (step("StatsCondition", Costs={"Mana": 5.1}, Lenient=True), True),
        (step("StatsCondition", Costs={"Mana": 5}, LessThan=True), False),
        (step("StatsCondition", Costs={"Mana": 50}, ValueType="Percent"), True),
        (step("StatsCondition", Costs={"Luck": 0}), False),
        (step("Condition", RequiredGameMode="Adventure", Running=False), True),
        (step("Condition", RequiredGameMode="Creative"), False),
        (step("EffectCondition", EntityEffectIds=["Wet"]), True),
        (step("EffectCondition", EntityEffectIds=["Wet", "Cold"]), False),
        (step("EffectCondition", EntityEffectIds=["Cold"], Match="None"), True),
        (step("ModifyInventory", ItemToRemove={"Id": "Arrow", "Quantity": 2}), True),
        (step("ModifyInventory", ItemToRemove={"Id": "Arrow", "Quantity": 3}), False),
        (damage(1), False),
    ],
)
def test_conditions(fighter_with, condition, passes):
    options = {"stats": {"Mana": Stat(5, 15, -5)}, "inventory": {"Arrow": 2}}
    fighter = fighter_with(step("ApplyEffect", EffectId="Wet"), condition | BRANCHES, **options)
    assert names(use(fighter)) == ["yes" if passes else "no"]
    assert fighter.stat("Mana").value == 5


def test_stats_change_within_their_bounds(fighter_with):
    fighter = fighter_with(
        step("ChangeStat", StatModifiers={"Stamina": -99}),
        step("ChangeStat", StatModifiers={"Health": 25}, Behaviour="Set", ValueType="Percent"),
        stats={"Health": 40},
    )
    use(fighter)
    assert (fighter.stat("Stamina").value, fighter.health) == (0, 10)


def test_a_selector_hits_each_target_once_with_less_and_less_damage(fighter_with):
    calculator = {"BaseDamage": {"Physical": 8}, "SequentialModifierStep": 0.25}
    blow = step("DamageEntity", DamageCalculator=calculator | {"SequentialModifierMinimum": 0.6})
    fighter = fighter_with(around(blow, RunTime=0.5))
    others = [fighter.arena.spawn((0, 0, z)) for z in (3, 1, 2, 4, 6)]
    others[3].invulnerable = True
    use(fighter)
    assert [100 - each.health for each in [fighter, *others]] == pytest.approx([0, 4.8, 8, 6, 0, 0])


def test_the_last_matching_rule_overrides_and_fail_on_branches(fighter_with):
    rules = [
        {"Matchers": [], "Next": root(mark("anyone"))},
        {"Matchers": [{"Type": "Player"}], "Next": root(mark("player"))},
    ]
    fighter = fighter_with(around(mark("usual"), HitEntityRules=rules, FailOn="Entity", **BRANCHES))
    assert names(use(fighter)) == ["no"]
    fighter.arena.spawn((0, 0, 1), kind="Npc"), fighter.arena.spawn((0, 0, 2))
    assert sorted(names(use(fighter))) == ["anyone", "player", "yes"]


@pytest.mark.parametrize(("yaw", "amount"), [(math.pi, 1), (0, 5)])
def test_a_stab_in_the_back(fighter_with, yaw, amount):
    behind = {"Angle": 180, "AngleDistance": 30, "DamageCalculator": {"BaseDamage": {"Fire": 5}}}
    fighter = fighter_with(around(damage(1, AngledDamage=[behind])))
    fighter.arena.spawn((0, 0, -1), yaw)
    assert amounts(use(fighter)) == [amount]


def test_damage_is_spread_only_with_a_seed(fighter_with):
    def sharded(seed):
        calculator = {"BaseDamage": {"Physical": 10}, "RandomPercentageModifier": 0.2}
        fighter = fighter_with(around(step("DamageEntity", DamageCalculator=calculator)), seed=seed)
        for _ in range(30):
            fighter.arena.spawn((0, 0, 1))
        return amounts(use(fighter))

    assert set(sharded(None)) == {10} and sharded(1) == sharded(1) != sharded(2)
    assert 8 <= min(sharded(1)) < 9 and 11 < max(sharded(1)) <= 12


def test_a_swing_follows_its_user_and_walls_shelter():
    ids = np.zeros((8, 4, 8), int)
    ids[:, :, 2] = 1
    arena = Arena(World.from_array(ids, ["air", "stone"]), InteractionAssets(EXAMPLE_PACK))
    fighter = arena.spawn((4, 0, 4), item="Ash_Staff")
    sheltered, exposed = arena.spawn((4, 0, 1.5)), arena.spawn((4, 0, 7))
    assert of_kind(use(fighter, hold=1), "hit") == []
    use(fighter, hold=1, seconds=0.6)  # the lunge has begun
    fighter.yaw = math.pi
    arena.run(1)
    assert (sheltered.health, exposed.health) == (100, 80)


def test_a_selector_reports_blocks_and_leaves_them(fighter_with):
    ray = step("Selector", Selector={"Id": "Raycast"}, HitBlock=root(step("BreakBlock")), RunTime=1)
    assets = fighter_with(ray).arena.assets
    world = World.from_array([[[1, 0, 0]]], ["air", "stone"])
    events = use(Arena(world, assets).spawn((0.5, 0.5, 2.5), item="Tool"))
    assert [event.details for event in of_kind(events, "action")] == [{"cell": (0, 0, 0)}]
    assert world.block_ids((0, 0, 0), (1, 1, 1)) == 1


def test_steps_that_call_have_a_run_time_too(fighter_with):
    beats = step("Repeat", Repeat=2, RunTime=0.5, ForkInteractions=root(mark("beat")))
    fighter = fighter_with(step("Replace", RunTime=0.1, DefaultValue=root(beats)))
    assert marks(use(fighter)) == [(18, "beat"), (33, "beat")]


def test_selectors_within_selectors_are_no_loop(fighter_with):
    fighter = fighter_with(around(around(around(around(around(damage(1)))))))
    fighter.arena.spawn((0, 0, 1))
    assert amounts(use(fighter)) == [1]
