"""The game's own weapons: the worked examples of its rules, and every item."""

import fnmatch
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pipelines import Arena, AssetWarning, InteractionAssets, try_weapons
from tests.pipelines.combat.interactions.events import amounts, of_kind, use

NO_AMOUNTS, NO_MANA = "its damage step has no amounts", "Mana, and has 0"
ABSENT, NO_HARM = "no pack has its projectile", "with no step that deals damage"

# The items, without "Weapon_", that deal no damage, and what their assets lack.
HARMLESS = {
    # They inherit a template, and give its damage variables no amounts.
    "Sword_Cutlass Sword_Frost Sword_Nexus Sword_Runic Sword_Silversteel Sword_Steel "
    "Sword_Steel_Incandescent Sword_Wood Mace_Prisma Blowgun_Tribal": (NO_AMOUNTS, NO_AMOUNTS),
    # Their blow is so much a second, in a step that takes no time.
    "Gun_Blunderbuss*": (NO_AMOUNTS, NO_MANA),
    "Spellbook_Demon Spellbook_F* Spellbook_Grimoire_* Wand_Tribal Wand_Wood*": (None, NO_MANA),
    "Bomb_Stun Deployable_* Staff_Crystal_Flame Shortbow_Bomb Shortbow_Combat Shortbow_Pull "
    "Shortbow_Ricochet Shortbow_Vampire": (ABSENT, ABSENT),
    # They only apply effects.
    "Wand_Root Wand_Stoneskin": (NO_HARM, NO_HARM),
    "Spellbook_Rekindle_Embers": ("no step that attacks", "RunOnBlockTypes is not known"),
    "Bomb_Fire Bomb_Large_Fire Bomb_Potion_Poison Kunai": ("nothing for Primary",) * 2,
}


@pytest.fixture(scope="module")
def assets(data):
    with pytest.warns(AssetWarning, match="SpawnDeployableFromRaycast, the type RunOnBlockTypes$"):
        assets = InteractionAssets(data / "hytale-interactions" / "armoury")
    assert not assets.missing
    return assets


def duel(assets, item, distance=2, yaw=math.pi, kind="Npc", **options):
    arena = Arena(None, assets)
    fighter = arena.spawn((0, 0, 0), hotbar=[item], **options)
    return fighter, arena.spawn((0, 0, -distance), yaw, kind=kind)


def test_every_item_finishes_a_tap_and_a_hold_and_deals_damage_or_has_a_reason(assets):
    uses, reasons = try_weapons(assets), {}
    for patterns, (tap, hold) in HARMLESS.items():
        for pattern in patterns.split():
            items = fnmatch.filter(assets.weapons(), f"Weapon_{pattern}")
            assert items, pattern
            reasons |= {(item, "tap"): tap for item in items} | {
                (item, "hold"): hold for item in items
            }
    assert len(uses) == 2 * 194
    for each in uses:
        if reason := reasons.get((each.item, each.press)):
            assert each.damage == 0 and reason in each.reason, each
        else:
            assert each.damage > 0 and each.reach > 1 and 0 < each.seconds < 3, each


@pytest.mark.parametrize(
    ("heading", "swing"),
    [
        (None, "Swing_Left"),
        ("Forward", "Swing_Left"),
        ("Right", "Swing_Right"),
        ("Back", "Up_Left"),
    ],
)
def test_the_iron_maces_tap_deals_29_by_the_way_that_it_walks(assets, heading, swing):
    fighter, _ = duel(assets, "Weapon_Mace_Iron")
    fighter.heading = heading
    events = use(fighter)
    assert amounts(events) == [29] and swing in of_kind(events, "hit")[0].name


@pytest.mark.parametrize(
    ("distance", "yaw", "expected"),
    [(2, math.pi, 31), (2, 0, 47), (1.4, math.pi, 39), (1.4, 0, 59)],
)
def test_the_pounce(assets, distance, yaw, expected):
    fighter, _ = duel(assets, "Weapon_Daggers_Iron", distance, yaw)
    events = use(fighter, hold=1, seconds=3)
    push = next(event for event in of_kind(events, "action") if event.name == "ApplyForce")
    assert push.details["velocity"] == pytest.approx((0, 8.32, -12.48), abs=0.005)
    assert amounts(events) == [expected] and not fighter.is_busy
    landing = next(event for event in of_kind(events, "step") if event.tick > push.tick)
    assert distance < 1.5 or (landing.tick - push.tick) / 30 == pytest.approx(0.52, abs=1 / 30)


def test_the_crossbow(assets):
    arrow = "Weapon_Arrow_Crude"
    fighter, _ = duel(assets, "Weapon_Crossbow_Iron", distance=5, inventory={arrow: 10})
    limits = [
        fighter.stat(name).maximum for name in ("Ammo", "SignatureEnergy", "SignatureCharges")
    ]
    assert limits == [6, 5, 101]

    loading = use(fighter, seconds=4)
    assert not of_kind(loading, "projectile")
    assert of_kind(loading, "stat")[-1].tick / 30 == pytest.approx(2.6, abs=0.1)
    assert (fighter.stat("Ammo").value, fighter.inventory[arrow]) == (6, 4)

    shots = [use(fighter, seconds=1) for _ in range(3)]
    assert list(map(amounts, shots)) == [[10], [10], [27]]
    spent = next(event for event in of_kind(shots[0], "stat") if event.name == "Ammo")
    assert spent.tick - of_kind(shots[0], "projectile")[0].tick == 6
    assert fighter.stat("SignatureEnergy").value == 1

    fighter.swap(1)
    fighter.arena.run(1)
    assert (fighter.item, fighter.inventory[arrow], fighter.stat("Ammo").maximum) == (None, 7, 0)


def test_the_arrows_flight(assets):
    fighter, _ = duel(assets, "Weapon_Shortbow_Iron", distance=-5)
    fighter.press(hold=1.2)
    while not fighter.arena.projectiles:
        fighter.arena.tick()
    (arrow,), places = fighter.arena.projectiles, []
    for _ in range(11):
        places.append(arrow.position)
        fighter.arena.tick()
    expected = [(0.15, 1.35, -0.009), (0.138, 1.449, -2.841), (0.126, 1.517, -5.589)]
    assert_allclose(np.array(places)[[0, 1, 2, 10]], [*expected, (0.04, 1.059, -25.153)], atol=1e-3)


@pytest.mark.parametrize(("kind", "part", "expected"), [("Player", "Head", 25), ("Npc", None, 19)])
def test_the_arrows_hit(assets, kind, part, expected):
    fighter, _ = duel(assets, "Weapon_Shortbow_Iron", distance=10, kind=kind)
    events = use(fighter, hold=1.2)
    (launch,), (hit,), (blow,) = (of_kind(events, k) for k in ("projectile", "hit", "damage"))
    assert (hit.tick - launch.tick, hit.details["part"]) == (4, part)
    assert hit.details["point"][1] == pytest.approx(1.561, abs=1e-3)
    assert (blow.name, blow.details["amount"]) == ("Projectile", expected)


def test_stamina_pauses_regenerates_and_breaks(assets):
    fighter, _ = duel(assets, None)
    fighter.set_stat("Stamina", 1)
    fighter.set_stat("StaminaRegenDelay", -1.5)
    fighter.arena.run(1.3)
    assert fighter.stat("Stamina").value == 1
    fighter.arena.run(1.2)
    assert fighter.stat("Stamina").value == pytest.approx(4, abs=0.35)
    fighter.set_stat("Stamina", -2)
    fighter.arena.run(1)
    assert "Stamina_Broken" in fighter.effects
    fighter.arena.run(9)
    assert fighter.stat("Stamina").value == 10 and not fighter.effects


def test_mana_lets_a_wand_cast(assets):
    _, hold = try_weapons(assets, ["Weapon_Wand_Wood"], stats={"Mana": 25})
    assert hold.damage == 25
