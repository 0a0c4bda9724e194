"""Stats, effects and projectiles in an arena that simulates."""

import math

import numpy as np
import pytest

from pipelines import EXAMPLE_PACK, Arena, AssetWarning, InteractionAssets, Stat, World
from tests.builders.packs import damage, root, step
from tests.pipelines.combat.interactions.events import amounts, of_kind, use


def shoot(config="Shot"):
    return step("Projectile", Config=config)


def say(message):
    return step("SendMessage", Message=message)


def messages(events):
    return [e.details["message"] for e in of_kind(events, "action") if "message" in e.details]


def walled():
    """A floor, and a wall whose face is at z = -10."""
    ids = np.zeros((21, 9, 21), int)
    ids[:, 0] = ids[:, :, 0] = 1
    return World.from_array(ids, ["air", "stone"], origin=(-10, -1, -11))


@pytest.mark.parametrize(
    ("item", "ahead", "health"), [("Fan_Bow", 3, 90), ("Thorn_Dagger", 1.5, 94)]
)
def test_by_default_arrows_fly_and_poison_acts(item, ahead, health):
    arena = Arena(None, InteractionAssets(EXAMPLE_PACK))
    fighter, target = arena.spawn((0, 0, 0), item=item), arena.spawn((0, 0, -ahead))
    use(fighter, hold=0.4, seconds=9)
    assert (target.health, target.effects) == (health, set())


def test_the_held_item_moves_limits_and_not_values(simulated):
    factors = [{"Amount": amount, "CalculationType": "Multiplicative"} for amount in (1, 2)]
    modifiers = {"Mana": [{"Amount": 5}, *factors, {"Amount": -1, "Target": "Min"}]}
    weapon = {"Weapon": {"StatModifiers": modifiers, "EntityStatsToClear": ["Mana"]}}
    fighter = simulated(items={"Rod": weapon}, stats={"Mana": {"InitialValue": 4, "Max": 10}})
    assert fighter.stat("Mana") == Stat(4, 10, 0)
    fighter.item = "Rod"
    assert fighter.stat("Mana") == Stat(-1, 45, -1)
    fighter.set_stat("Mana", 40)
    fighter.item = None
    assert fighter.stat("Mana") == Stat(10, 10, 0)


@pytest.mark.parametrize(
    ("rule", "after"),
    [
        ({}, 6),
        ({"RegenType": "Percentage", "Amount": 0.1}, 60),
        ({"Conditions": [{"Id": "NoDamageTaken", "Delay": 1.2}]}, 3),
        ({"Conditions": [{"Id": "Stat", "Stat": "Mana", "Amount": 2, "Comparison": "Lt"}]}, 2),
        ({"Conditions": [{"Id": "Alive", "Inverse": True}]}, 0),
    ],
)
def test_regeneration(simulated, rule, after):
    mana = {"Max": 100, "Regenerating": [{"Interval": 0.5, "Amount": 1} | rule]}
    fighter = simulated(stats={"Mana": mana})
    fighter.damage(1)
    fighter.arena.run(3)
    assert fighter.stat("Mana").value == pytest.approx(after)


@pytest.mark.parametrize(
    ("overlap", "ends", "pulses"), [("Ignore", 60, 4), ("Extend", 120, 8), ("Overwrite", 90, 5)]
)
def test_an_effect_pulses_and_ends(simulated, overlap, ends, pulses):
    burn = {"Duration": 2, "OverlapBehavior": overlap, "DamageCalculatorCooldown": 0.5}
    burn["DamageCalculator"] = {"BaseDamage": {"Fire": 2}}
    fighter = simulated(effects={"Burn": burn})
    fighter.apply_effect("Burn")
    events = fighter.arena.run(1)
    fighter.apply_effect("Burn")
    events += fighter.arena.run(4)
    assert [event.tick for event in of_kind(events, "effect_ended")] == [ends]
    assert fighter.health == 100 - 2 * pulses and not fighter.effects


def test_an_effect_protects_and_raises_a_limit_while_it_lasts(simulated):
    ward = {"Duration": 1, "Invulnerable": True, "RawStatModifiers": {"Health": [{"Amount": 50}]}}
    fighter = simulated(effects={"Ward": ward | {"StatModifiers": {"Health": 30}}})
    fighter.apply_effect("Ward")
    fighter.damage(10)
    assert fighter.stat("Health") == Stat(130, 150)
    fighter.arena.run(1.1)
    fighter.damage(10)
    assert fighter.stat("Health") == Stat(90, 100)


def test_a_projectiles_roots_run_with_its_owner_and_the_item_then_held(simulated):
    hit = root(step("Replace", Var="Harm"), step("RemoveEntity"))
    config = {"LaunchForce": 30, "Interactions": {"ProjectileHit": hit}}
    gain = [{"EntityStatId": "Stamina", "Amount": -3}]
    items = {"Other": {"InteractionVars": {"Harm": root(damage(7, EntityStatsOnHit=gain))}}}
    fighter = simulated(shoot(), items=items, configs={"Shot": config})
    arena = fighter.arena
    dead, target = arena.spawn((0, 0, -3)), arena.spawn((0, 0, -8))
    dead.set_stat("Health", 0)
    (launch,) = of_kind(use(fighter, seconds=0.1), "projectile")
    assert [each.id for each in arena.projectiles] == [launch.details["projectile"]]
    fighter.item = "Other"
    (blow,) = of_kind(arena.run(1), "damage")
    assert (blow.entity, blow.target, blow.details["amount"]) == (fighter.id, target.id, 7)
    assert fighter.stat("Stamina").value == 7 and arena.projectiles == ()


def test_it_bounces_off_a_wall_and_misses_on_the_floor(simulated):
    physics = {"Gravity": 5, "TerminalVelocityAir": 50, "Bounciness": 0.3, "BounceLimit": 0.2}
    roots = {f"Projectile{event}": root(say(event)) for event in ("Spawn", "Bounce", "Miss")}
    config = {"LaunchForce": 40, "Physics": physics, "Interactions": roots}
    events = use(simulated(shoot(), configs={"Shot": config}, world=walled()), seconds=3)
    assert messages(events) == ["Spawn", "Bounce", "Miss"]
    (bounce,), (miss,) = of_kind(events, "bounce"), of_kind(events, "miss")
    assert bounce.details["cell"][1:] == (1, -11)
    assert bounce.details["normal"] == (0, 0, 1) and miss.details["normal"] == (0, 1, 0)


def test_an_explosion_hurts_the_thrower_and_not_those_behind_a_wall(simulated):
    blast = step("Explode", Config={"EntityDamage": 24, "EntityDamageRadius": 12})
    config = {"LaunchForce": 60, "Physics": {"SticksVertically": True}}
    config["Interactions"] = {"ProjectileMiss": root(blast, step("RemoveEntity"))}
    fighter = simulated(shoot(), configs={"Shot": config}, world=walled())
    sheltered = fighter.arena.spawn((0, 0, -12))
    assert amounts(use(fighter)) == [
        pytest.approx(24 * (1 - math.hypot(9.925, 1.6) / 12), abs=1e-3)
    ]
    assert sheltered.health == 100


def test_the_older_kind_deals_its_own_damage_and_goes_off_after_its_dead_time(simulated):
    orb = {"MuzzleVelocity": 30, "Damage": 9, "Radius": 0.1, "Height": 0.2, "DeadTime": 0.5}
    orb |= {"VerticalCenterShot": 0.6, "DepthShot": 1}
    orb["ExplosionConfig"] = {"EntityDamage": 5, "EntityDamageFalloff": 0, "EntityDamageRadius": 2}
    fighter = simulated(step("LaunchProjectile", ProjectileId="Orb"), projectiles={"Orb": orb})
    fighter.arena.spawn((0, 0, -6), kind="Npc")
    events = use(fighter)
    assert of_kind(events, "projectile")[0].details["position"] == pytest.approx([0, 1, -1])
    blows = [(e.tick, e.name, e.details["amount"]) for e in of_kind(events, "damage")]
    assert blows == [(5, "Projectile", 9), (20, "Environment", 5)]


def test_a_projectile_outlives_its_shooter():
    arena = Arena(None, InteractionAssets(EXAMPLE_PACK))
    slinger, target = arena.spawn((0, 0, 0), item="Sling"), arena.spawn((0, 0, -6), math.pi)
    slinger.press(hold=1)
    arena.run(1.05)
    arena.remove(slinger)
    assert amounts(arena.run(1)) == [12] and target.health == 88


def test_an_absent_projectile_is_one_warning_and_an_event(simulated):
    fighter = simulated(shoot("Gone"), shoot("Gone"))
    with pytest.warns(AssetWarning, match="no pack has the projectile config Gone") as caught:
        assert len(of_kind(use(fighter), "absent")) == 2 and len(caught) == 1


def test_only_what_is_no_player_is_removed(simulated):
    vanish = step("RemoveEntity", Entity="Target")
    pick = step("Selector", Selector={"Id": "AOECircle", "Range": 5}, HitEntity=root(vanish))
    fighter = simulated(pick)
    player, _ = (fighter.arena.spawn((1, 0, 0), kind=kind) for kind in ("Player", "Npc"))
    use(fighter)
    assert fighter.arena.entities == (fighter, player)
