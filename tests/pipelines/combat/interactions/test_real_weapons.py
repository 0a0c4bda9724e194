"""The game's own sword, shortbow and shield."""

import math

import pytest

from pipelines import Arena, AssetWarning, InteractionAssets, Stat
from pipelines.combat.arena import arena as arena_module
from tests.pipelines.combat.interactions.events import amounts, names, of_kind, use

BOW, SHIELD = "Root_Weapon_Shortbow_Primary_Shoot", "Root_Weapon_Shield_Secondary_Guard"


@pytest.fixture(scope="module")
def assets(data):
    folder = data / "hytale-interactions"
    with pytest.warns(AssetWarning) as caught:
        assets = InteractionAssets(
            [folder / "vanilla", folder / "stand-ins", *folder.glob("mods/*")]
        )
    assert "Common_Stamina_Insufficient" in assets.missing and len(caught) == 2
    return assets


def duel(assets, **options):
    arena = Arena(None, assets)
    return arena.spawn((0, 0, 0), **options), arena.spawn((0, 0, -2), math.pi)


def test_the_swords_combo_has_three_swings_and_lapses(assets):
    fighter, _ = duel(assets, item="Weapon_Sword_Iron")
    sharded = [amounts(use(fighter, seconds=pause)) for pause in (1, 1, 1, 2.1, 1)]
    assert sharded == [[9], [10], [18], [9], [9]]


def test_the_left_swing_tick_by_tick(assets, monkeypatch):
    fighter, _ = duel(assets, item="Weapon_Sword_Iron")
    shares, select = {}, arena_module.select_targets

    def spy(*given, **options):
        shares[fighter.arena.ticks] = given[5].item()
        return select(*given, **options)

    monkeypatch.setattr(arena_module, "select_targets", spy)
    (end,) = of_kind(use(fighter), "end")
    assert shares == pytest.approx({4: 0.327, 5: 0.993, 6: 1}, abs=5e-4) and end.tick == 11


@pytest.mark.parametrize(
    ("hold", "stamina", "sharded", "left"), [(0.9, 10, 26, 6), (0.8, 10, 9, 10), (0.25, 0, 9, 0)]
)
def test_a_held_sword_thrusts(assets, hold, stamina, sharded, left):
    fighter, _ = duel(assets, item="Weapon_Sword_Iron", stats={"Stamina": Stat(stamina, 10)})
    events = use(fighter, hold)
    assert amounts(events) == [sharded] and fighter.stat("Stamina").value == left
    if sharded == 26:
        assert of_kind(events, "released")[-1].tick == math.ceil(0.85 * 30)


@pytest.mark.parametrize(
    ("hold", "strength"), [(0.09, None), (0.1, 0), (0.3, 1), (0.7, 2), (0.9, 3), (5, 4)]
)
def test_the_shortbows_strengths(assets, hold, strength):
    fighter, _ = duel(assets, inventory={"Weapon_Arrow_Crude": 3})
    fighter.press(hold=hold, root=BOW)
    shots = names(fighter.arena.run(6))
    assert shots == [f"Projectile_Config_Arrow_Shortbow_Strength_{strength}"] * (hold >= 0.1)
    assert fighter.inventory["Weapon_Arrow_Crude"] == 3 - len(shots)


def test_a_shortbow_without_arrows_does_not_shoot(assets):
    fighter, _ = duel(assets, inventory={})
    fighter.press(hold=0.7, root=BOW)
    events = fighter.arena.run(2)
    assert names(events) == [] and "Common_Bow_No_Ammo" in [event.name for event in events]


@pytest.mark.parametrize(
    ("z", "health", "knockback", "stamina"), [(-2, 100, 2, 6.5), (2, 79, 8, 9.5)]
)
def test_the_shield_guards_its_front(assets, z, health, knockback, stamina):
    guard, attacker = duel(assets)
    guard.press("Secondary", root=SHIELD)
    guard.arena.tick()
    attacker.position = 0, 0, z
    guard.damage(21, source=attacker, knockback=8)
    assert of_kind(guard.arena.tick(), "damage")[0].details["knockback"] == knockback
    assert (guard.health, guard.stat("Stamina").value) == (health, stamina)


def test_the_hit_that_empties_stamina_is_blocked_and_breaks_the_guard(assets):
    guard, attacker = duel(assets)
    guard.press("Secondary", root=SHIELD)
    guard.arena.tick()
    guard.damage(99, source=attacker)
    assert of_kind(guard.arena.tick(), "charge_failed")
    assert guard.health == 100 and not guard.is_guarding


def test_the_shield_bashes_and_stays_up(assets):
    guard, _ = duel(assets)
    guard.press("Secondary", root=SHIELD)
    guard.arena.tick()
    (blow,) = of_kind(use(guard), "damage")
    assert (blow.tick, blow.details["knockback"]) == (1 + 7, 16)
    assert guard.stat("Stamina").value == 7.5 and guard.is_guarding


@pytest.mark.parametrize("latency", [2, 6])
def test_latency_changes_neither_the_swords_tier_nor_a_tap_of_the_shield(assets, latency):
    fighter, other = duel(assets, item="Weapon_Sword_Iron")
    fighter.latency = other.latency = latency
    assert amounts(use(fighter, hold=0.9)) == [26]
    other.press("Secondary", hold=0, root=SHIELD)
    other.arena.tick()
    assert other.is_busy and not other.is_guarding
