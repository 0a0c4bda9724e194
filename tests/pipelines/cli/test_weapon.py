import numpy as np
import pytest
from PIL import Image

from pipelines import InteractionAssets
from pipelines.combat.arena.trial import Trial
from tests.builders.packs import mark, root, step, write_pack


def test_the_timeline_of_a_combo(voxjax):
    result = voxjax("weapon", "--item", "ash_staff", "--presses", 2)
    lines = [line.split() for line in result.out.splitlines()]
    assert [line[3] for line in lines if "hit" in line] == ["Staff_Sweep_Left", "Staff_Sweep_Right"]
    assert "hits: 2, damage: 16," in result.out and (result.status, result.err) == (0, "")


@pytest.mark.parametrize(("distance", "damage"), [(3.8, 20), (3.9, 0)])
def test_a_hold_reaches_further(voxjax, distance, damage):
    result = voxjax("weapon", "--item", "Ash_Staff", "--hold", 1, "--distance", distance, "--json")
    assert result.json["damage"] == damage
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
        (["absent", "--root", "Go"], "absent"),
        (["pack", "--root", "Go"], "still runs 60 s after the release"),
    ],
)
def test_bad_input_is_explained(voxjax, tmp_path, arguments, message):
    forever = step("Repeat", Repeat=-1, ForkInteractions=root(mark("a") | {"RunTime": 1}))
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
