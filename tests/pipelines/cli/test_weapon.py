import csv
import io

import numpy as np
import pytest
from PIL import Image

from pipelines import EXAMPLE_PACK, InteractionAssets
from pipelines.combat.arena.trial import Trial
from tests.builders.packs import around, damage, mark, root, step, write_pack


def test_the_timeline_of_a_combo(voxjax):
    result = voxjax("weapon", "--item", "ash_staff", "--presses", 2)
    lines = [line.split() for line in result.out.splitlines()]
    assert [line[3] for line in lines if "hit" in line] == ["Staff_Sweep_Left", "Staff_Sweep_Right"]
    assert "hits: 2, damage: 16," in result.out and (result.status, result.err) == (0, "")


@pytest.mark.parametrize(("distance", "dealt"), [(3.8, 20), (3.9, 0)])
def test_a_hold_reaches_further(voxjax, distance, dealt):
    result = voxjax("weapon", "--item", "Ash_Staff", "--hold", 1, "--distance", distance, "--json")
    assert result.json["damage"] == dealt
    assert {"tick": 15, "id": "Staff_Lunge"}.items() <= next(
        event for event in result.json["events"] if event.get("type") == "Selector"
    ).items()


def test_a_plot_of_the_reach(voxjax):
    assert voxjax("weapon", "--root", "Staff_Primary", "--plot", "reach.png").status == 0
    with Image.open("reach.png") as picture:
        red, _, blue = np.moveaxis(np.asarray(picture.convert("RGB"), int), -1, 0)
    early, late = (np.nonzero(is_so[:, :450])[1] for is_so in (blue > red + 9, red > blue + 180))
    assert late.mean() < early.mean()  # from above, it sweeps to the left


def test_the_real_shortbow(voxjax, data):
    packs = [data / "hytale-interactions" / name for name in ("vanilla", "stand-ins")]
    result = voxjax("weapon", *packs, "--root", "Root_Weapon_Shortbow_Primary_Shoot", "--hold", 0.7)
    assert "Weapon_Shortbow_Primary_Shoot_Strength_2" in result.out and "no pack has" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--item or --root"),
        (["--item", "Buckler"], "nothing for Primary, only for Secondary"),
        (["--all", "--item", "Sling"], "--all does not go with --item"),
        (["--item", "Sling", "--csv"], "--csv needs --all"),
        (["--item", "Sling", "--stat", "Mana"], "--stat takes NAME=VALUE"),
        (["--all", "--stat", "Mana=-1"], "Mana must be a number from 0 up"),
        (["--all", "--distance", "nan"], "distance must be a number"),
        (["pack", "--all"], "no item with an interaction"),
        (["absent", "--root", "Go"], "absent"),
        (["pack", "--root", "Go"], "still runs 60 s after the release"),
    ],
)
def test_bad_input_is_explained(voxjax, tmp_path, arguments, message):
    forever = step("Repeat", Repeat=-1, ForkInteractions=root(step(RunTime=1)))
    write_pack(tmp_path / "pack", roots={"Go": root(forever)})
    result = voxjax("weapon", *arguments)
    assert result.status == 2 and message in result.err


def test_the_timeline_leads_up_to_a_missing_asset(voxjax, tmp_path):
    write_pack(tmp_path / "pack", roots={"Go": root(mark("First_Shot"), "Gone")})
    result = voxjax("weapon", "pack", "--root", "Go")
    assert result.status == 2 and "First_Shot" in result.out and "interaction Gone" in result.err


def test_dummies_do_not_hide_each_other_from_a_beam(tmp_path):
    beam = step("Selector", Selector={"Id": "Raycast", "Distance": 10})
    assets = InteractionAssets(write_pack(tmp_path, roots={"Go": root(beam)}))
    dummies = np.array([(0, 0, -2), (0, 0, -9), (1, 0, -5), (0, 0, -12)], float)
    times = Trial(assets, None, "Go", "Primary", 0, 1).first_hits(dummies)
    assert np.isfinite(times).tolist() == [True, True, False, False]


def test_a_stat_and_a_direction_of_movement(voxjax, tmp_path):
    strike = step("StatsCondition", Costs={"Mana": 5}, Next=around(damage(3)))
    write_pack(tmp_path / "pack", roots={"Go": root(step("MovementCondition", BackLeft=strike))})
    go = "weapon", "pack", "--root", "Go", "--move", "backleft"
    assert "no damage: it needs 5 Mana, and has 0" in voxjax(*go).out
    assert voxjax(*go, "--stat", "Mana=5", "--json").json["damage"] == 3
    assert "no pack has the stat Manna" in voxjax("weapon", "--all", "--stat", "Manna=5").err


def test_an_unknown_step_that_is_reached_has_a_status_of_its_own(voxjax, tmp_path):
    charge = step("Charging", Next={"0": step(), "1": step("Summon")})
    write_pack(tmp_path / "pack", roots={"Go": root(charge)})
    assert voxjax("weapon", "pack", "--root", "Go").status == 0
    result = voxjax("weapon", "pack", "--root", "Go", "--hold", 1, "--json")
    assert result.status == 4 and result.json["unknown"] == ["the type Summon"]
    assert "Next.1: the type Summon is not known, so this result lacks" in result.err


def test_an_arrow_lands_and_a_bomb_counts_only_the_dummys_damage(voxjax, tmp_path):
    assert voxjax("weapon", "--item", "Sling", "--hold", 1, "--distance", 12).out.count("hits: 1,")
    blast = step("Explode", Config={"EntityDamage": 10, "EntityDamageRadius": 4})
    write_pack(tmp_path / "pack", roots={"Go": root(blast)})
    result = voxjax("weapon", "pack", "--root", "Go")
    assert "to the fighter" in result.out and "damage: 5," in result.out


def test_all_weapons_as_a_table_and_as_json(voxjax):
    rows = {(r["item"], r["press"]): r for r in voxjax("weapon", "--all", "--json").json["weapons"]}
    lunge = rows["Ash_Staff", "hold"]
    # It charges for 0.5 s, stabs for 0.25 and recovers for 0.35, and the next tick is free.
    assert (lunge["damage"], lunge["stamina"], lunge["reach"]) == (20, 3, 3.8)
    assert lunge["damage_per_second"] == pytest.approx(20 / (1.1 + 1 / 30))
    assert rows["Thorn_Dagger", "tap"]["damage"] == 3 + 3 * 1
    assert rows["Fan_Bow", "tap"]["note"] == "held for 0.4 s, the least that fires"
    assert all(bool(row["reason"]) == (row["damage"] == 0) for row in rows.values())
    lines = voxjax("weapon", "--all").out.splitlines()
    assert len(lines) == 1 + len(rows) and "it has nothing for Primary" in lines[3]


def test_one_broken_weapon_leaves_the_table_whole_and_names_stay_text(voxjax, tmp_path):
    roots = {"=Sum": root(around(damage(3))), "Broken": root("Gone")}
    items = {name: {"Interactions": {"Primary": own}} for name, own in roots.items()}
    write_pack(tmp_path / "pack", items=items)
    result = voxjax("weapon", "pack", "--all", "--csv")
    rows = list(csv.DictReader(io.StringIO(result.out)))
    assert result.status == 0 and (rows[0]["item"], rows[0]["damage"]) == ("'=Sum", "3.0")
    assert "no pack has the interaction Gone" in rows[2]["reason"]


def test_a_projectile_reaches_the_dummies_behind_the_first():
    trial = Trial(InteractionAssets(EXAMPLE_PACK), "Sling", None, "Primary", hold=1)
    times = trial.first_hits(np.array([(0, 0, -2), (0, 0, -12), (1, 0, -5), (0, 0, -30)], float))
    assert times[0] < times[1] and np.isnan(times[2:]).all()
