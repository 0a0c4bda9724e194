import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxcore import ChargeState, charge_tick, select_tier
from pipelines import ChargeInput, ChargeRules, ChargeServer, SyncData
from tests.builders.packs import around, damage, mark, root, step
from tests.pipelines.combat.interactions.events import amounts, marks, names, of_kind, use

TIERS = {"0.5": mark("first"), "1.5": mark("second"), "3": mark("third")}


def charging(**keys):
    return step("Charging", Next=TIERS, Failed=mark("failed"), **keys)


@pytest.mark.parametrize(
    ("hold", "ran"), [(0.49, []), (0.5, ["first"]), (2, ["second"]), (9, ["third"])]
)
def test_the_highest_tier_that_is_reached_runs(fighter_with, hold, ran):
    fighter = fighter_with(charging(AllowIndefiniteHold=True))
    assert names(use(fighter, hold, 10)) == ran
    assert fighter.last_charge == pytest.approx(hold)


def test_it_releases_by_itself_and_shows_its_progress(fighter_with):
    mouse = {"MouseSensitivityAdjustmentTarget": 0.5, "MouseSensitivityAdjustmentDuration": 2}
    fighter = fighter_with(charging(HorizontalSpeedMultiplier=0.25, **mouse))
    use(fighter, math.inf, 46 / 30)
    assert (fighter.charge.progress, fighter.charge.mouse_sensitivity) == (0.5, 0.625)
    assert fighter.speed_multiplier == 0.25
    assert marks(fighter.arena.run(9)) == [(90, "third")] and fighter.charge is None


@pytest.mark.parametrize(
    ("keys", "hold", "ran"),
    [
        ({"FailOnDamage": True}, 2, "failed"),
        ({"FailOnDamage": True}, 1, "first"),  # a release wins on the same tick
        ({}, 2, "second"),
    ],
)
def test_damage_while_charging(fighter_with, keys, hold, ran):
    fighter = fighter_with(charging(**keys))
    use(fighter, hold, 1)
    fighter.damage(1)
    assert names(fighter.arena.run(2)) == [ran]


def test_damage_sets_a_charge_back(fighter_with):
    keys = "MinDelay", "MaxDelay", "MaxTotalDelay", "MinHealth", "MaxHealth"
    fighter = fighter_with(charging(Delay=dict(zip(keys, (0.1, 0.5, 1, 0.05, 0.25), strict=True))))
    use(fighter, 1.7, 1)
    fighter.damage(15)
    assert names(fighter.arena.run(2)) == ["first"] and fighter.last_charge == pytest.approx(1.4)


@pytest.mark.parametrize(("cancels", "ran"), [(True, []), (False, ["second"])])
def test_another_click_cancels_and_runs_no_branch(fighter_with, cancels, ran):
    fighter = fighter_with(charging(CancelOnOtherClick=cancels))
    use(fighter, 2, 1)
    fighter.press("Secondary")
    assert names(fighter.arena.run(2)) == ran


@pytest.mark.parametrize("latency", [0, 4])
def test_forks_run_one_at_a_time_and_hold_the_release_up(fighter_with, latency):
    forks = {"Secondary": root(mark("fork") | {"RunTime": 0.5})}
    fighter = fighter_with(charging(CancelOnOtherClick=False, Forks=forks))
    fighter.latency = latency
    events = use(fighter, 0.6, 0.1)
    for _ in range(3):
        fighter.press("Secondary", hold=0)
        events += fighter.arena.tick()
    ticks, ran = zip(*marks(events + fighter.arena.run(3)), strict=True)
    assert sorted(ran) == ["first", "fork", "fork", "fork"]
    assert [tick - latency for tick in ticks] == [3, 19, 35, 35]


RULES = st.builds(
    ChargeRules,
    st.lists(st.floats(0, 1), max_size=4),
    st.booleans(),
    st.booleans(),
    st.booleans(),
    st.just({"Use", "Pick"}),
)
CLICKS = st.lists(st.sampled_from(["Use", "Pick", "Secondary"]), max_size=2)
TICKS = st.lists(st.tuples(st.integers(0, 15).map(lambda n: n == 7), CLICKS), max_size=20)


def report(rules, ticks):
    """Yields the input side's reports up to the release, each beside the kernel's."""
    source, limit = ChargeInput(rules), math.inf if rules.allow_indefinite_hold else None
    for n, (is_hurt, clicks) in enumerate([*ticks, (False, [])]):
        source.hurt(0.1 * is_hurt)
        flags = is_hurt and rules.fail_on_damage, bool(clicks) and rules.cancel_on_other_click
        batched = charge_tick(n / 30, n < len(ticks), limit or rules.highest_tier, *flags)
        yield source.tick(n / 30, n < len(ticks), clicks), batched
        if source.sync.state != ChargeState.NOT_FINISHED:
            return


@given(RULES, TICKS, st.randoms(use_true_random=False))
def test_both_sides_end_alike_when_reports_are_late_or_repeated(rules, ticks, random):
    reports = [SyncData()]
    for sync, batched in report(rules, ticks):
        assert sync[:2] == tuple(batched)
        reports.append(sync)
    server, started, newest, last = ChargeServer(rules), [], 0, reports[-1]
    for tick in range(200):
        newest = min(newest + random.choice([0, 0, 1, 3]) if tick < 40 else 99, len(reports) - 1)
        seen = reports[random.randint(0, newest) if tick < 40 else newest]
        started.append(server.tick(seen, is_forking=tick < 40 and random.random() < 0.5))
    assert server.state == last.state
    assert (-1 if server.tier is None else server.tier) == select_tier(rules.tiers, last.charge)
    if last.state != ChargeState.FAILED:
        assert server.fork_counts == last.fork_counts
        assert len(list(filter(None, started))) == sum(last.fork_counts.values())


@pytest.fixture
def guard_and_attacker(fighter_with):
    def spawn(**keys):
        blow = around(damage(20, Next=mark("landed"), Blocked=mark("parried")))
        guard = fighter_with(step("Wielding", **keys), buttons={"Use": root(blow)})
        use(guard, math.inf, 0.1)
        return guard, guard.arena.spawn((0, 0, -2), item="Tool")

    return spawn


def test_a_blocked_hit_costs_stamina_and_is_answered(guard_and_attacker):
    guard, attacker = guard_and_attacker(
        DamageModifiers={"Physical": 0.5},
        StaminaCost={},
        BlockedEffects={"WorldSoundEventId": "Clang"},
        BlockedInteractions=root(damage(3)),
    )
    attacker.press("Use", hold=0)
    events = guard.arena.tick()
    assert (guard.health, guard.stat("Stamina").value, attacker.health) == (90, 5, 97)
    assert names(events) == ["parried"]
    assert of_kind(events, "blocked")[0].details == {"effects": {"WorldSoundEventId": "Clang"}}


def test_any_all_round_modifier_blocks_but_only_hits_from_entities(guard_and_attacker):
    guard, attacker = guard_and_attacker(DamageModifiers={"Fire": 0})
    (
        guard.damage(4, "Physical", attacker),
        guard.damage(4, "Fire", attacker),
        guard.damage(4, "Fire"),
    )
    events = guard.arena.tick()
    assert amounts(events) == [4, 0, 4] and guard.stat("Stamina").value == 10
    assert [event.details["blocked"] for event in of_kind(events, "damage")] == [True, True, False]


def test_the_guard_follows_the_body_and_drops_on_release(guard_and_attacker):
    arc = {"AngleDistance": 45, "DamageModifiers": {"Physical": 0}}
    guard, attacker = guard_and_attacker(AngledWielding=arc, Next=mark("lowered"))
    guard.yaw, guard.body_yaw = math.pi, 0
    guard.damage(1, "Physical", attacker), guard.damage(2, "Fire", attacker)
    guard.release()
    assert names(guard.arena.tick()) == ["lowered"] and not guard.is_guarding
    guard.damage(4, "Physical", attacker)
    assert guard.health == 94
