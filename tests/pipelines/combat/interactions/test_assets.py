import shutil

import pytest

from pipelines import Arena, AssetWarning, FormatError, InteractionAssets
from tests.builders.packs import around, mark, root, step, write_pack
from tests.pipelines.combat.interactions.events import amounts, marks, names, of_kind, use


def run_root(assets, name="Go", item=None):
    fighter = Arena(None, assets).spawn((0, 0, 0), item=item)
    fighter.press(root=name, hold=0)
    return fighter.arena.run(1)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_file_as_people_save_it(tmp_path, zipped):
    text = (
        '\ufeff{\r\n // why\r\n "$Comment": "a // b", "Type": "Projectile", "Config": "x,}",\r\n}'
    )
    pack = write_pack(
        tmp_path / "pack", steps={"deep/Shot": text.encode()}, roots={"Go": root("sHOT")}
    )
    source = shutil.make_archive(pack, "zip", tmp_path, "pack") if zipped else pack
    assert names(run_root(InteractionAssets(source), "go")) == ["x,}"]


def test_fixed_objects_merge_and_maps_replace_and_null_clears(fighter_with):
    calculator = {"BaseDamage": {"Physical": 1, "Fire": 2}, "Type": "Dps"}
    base = step("DamageEntity", RunTime=0.5, DamageCalculator=calculator, Next=mark("base"))
    heir = {"Parent": "Base", "DamageCalculator": {"BaseDamage": {"Ice": 8}}, "Next": None}
    fighter = fighter_with(around(heir), steps={"Base": base})
    fighter.arena.spawn((0, 0, -1))
    events = use(fighter)
    assert amounts(events) == [4] and names(events) == []


def test_later_packs_override_and_variables_merge_by_name(tmp_path):
    replacing = [step("Replace", Var=name, DefaultValue=root(mark("usual"))) for name in "ABC"]
    first = write_pack(
        tmp_path / "first",
        steps={"Go": mark("old") | {"RunTime": 0.1}},
        roots={"Go": root("Go", *replacing)},
        items={"Base": {"InteractionVars": {"A": root(mark("a")), "B": root(mark("b"))}}},
    )
    second = write_pack(
        tmp_path / "second",
        steps={"Go": {"Parent": "super", "Config": "new"}},
        items={"Heir": {"Parent": "Base", "InteractionVars": {"B": root(mark("own"))}}},
    )
    events = run_root(InteractionAssets([first, second]), item="Heir")
    assert marks(events) == [(0, "new"), (3, "a"), (3, "own"), (3, "usual")]


def test_a_charge_compiles_to_its_tiers_in_order_and_then_failed(tmp_path):
    tiers = {"3": "Third", ".5": "Lost", "0.5": "First", "1.5": "Second"}
    steps = {name: step() for name in [*tiers.values(), "Ouch"]}
    steps["Hold"] = step("Charging", Next=tiers, Failed="Ouch")
    assets = InteractionAssets(write_pack(tmp_path, steps=steps, roots={"Go": root("Hold")}))
    assert "; ".join(map(str, assets.root("Go").operations)) == (
        "Charging Hold -> 2 4 6 8; jump 9; Simple First; jump 9; Simple Second; jump 9; "
        "Simple Third; jump 9; Simple Ouch"
    )


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({"Parent": "B"}, r"B.json: Parent: the parents never end: A -> B -> A"),
        (step("Charging", Next={"soon": "B"}), r"A.json: Next: the tier 'soon' is not a number"),
        (step("Charging", Next={"-1": "B"}), r"A.json: Next: the tier '-1'"),
        ({"RunTime": 1}, r"A.json: Type is missing"),
        (step(Next=step(RunTime="long")), r"A.json: Next: RunTime"),
        (step("Serial", Interactions=[7]), r"A.json: Interactions: \[0\] must be the id of"),
        (step("Selector", Selector={"Id": "Horizontal"}), r"A.json: Selector: Direction is miss"),
        (step("Selector", Selector={"Id": "AOECircle", "Range": 31}), "Range may be 30 at most"),
    ],
)
def test_a_wrong_asset_is_named_with_its_key(tmp_path, tree, message):
    with pytest.raises(FormatError, match=message):
        InteractionAssets(write_pack(tmp_path, steps={"A": tree, "B": {"Parent": "A"}}))


@pytest.mark.parametrize(
    "loop",
    [
        step(Next="Loop"),
        step("Repeat", Repeat=-1, ForkInteractions=root(step())),
        step("Parallel", Interactions=[root(step()), root("Loop"), root("Loop")]),
        around("Loop"),
    ],
    ids=["next", "repeat", "forks", "hits"],
)
def test_a_loop_without_time_is_named(fighter_with, loop):
    fighter = fighter_with("Loop", steps={"Loop": loop})
    fighter.arena.spawn((0, 0, -1))
    with pytest.raises(FormatError, match=r"Loop.json.*loops through here without time passing"):
        use(fighter)
    assert not fighter.is_busy


def test_a_loop_with_time_goes_on(fighter_with):
    fighter = fighter_with("Loop", steps={"Loop": mark("beat") | {"RunTime": 0.5, "Next": "Loop"}})
    assert [tick for tick, _ in marks(use(fighter))] == [0, 15, 30, 45]


def test_a_missing_id_warns_and_is_an_error_only_when_reached(fighter_with):
    hold = step("Charging", Next={"0": mark("tap"), "0.5": "Absent"})
    with pytest.warns(AssetWarning, match="no pack has Absent"):
        fighter = fighter_with("Hold", steps={"Hold": hold})
    assert names(use(fighter)) == ["tap"]
    bystander = fighter.arena.spawn((9, 0, 0), item="Tool")
    bystander.press(hold=0.48)
    with pytest.raises(FormatError, match=r"Hold.json: Next.0.5: no pack has the .* Absent"):
        use(fighter, hold=1)
    assert names(fighter.arena.tick()) == ["tap"]  # the tick went on, and its events are kept


def test_unknown_types_are_events_with_one_warning(fighter_with):
    with pytest.warns(AssetWarning, match="only events: the type Sing$") as caught:
        fighter = fighter_with(step("Sing", RunTime=0.1, Next=mark("on")), step("Sing"))
    events = use(fighter)
    assert len(caught) == 1 and marks(events) == [(3, "on")]
    assert [event.name for event in of_kind(events, "action")] == ["Sing", "Sing"]


def test_a_type_of_ones_own(fighter_with):
    def pay(chain, keys):
        chain.user.damage(keys["Blood"])
        return chain.user.health > 50

    paying = step("Pay", Blood=30, Next=mark("paid"), Failed=mark("faint"))
    assert names(use(fighter_with(paying, paying, types={"Pay": pay}))) == ["paid", "faint"]


def test_a_template_is_passed_over_and_a_typo_gets_a_hint(tmp_path):
    write_pack(tmp_path, steps={"A.template": b"{{name}}"}, items={"Sword": {}})
    with pytest.warns(AssetWarning, match="passed over: .*A.template.json"):
        assets = InteractionAssets(tmp_path)
    with pytest.raises(ValueError, match="no pack has the item 'Swrod'; did you mean Sword"):
        assets.item("Swrod")


def test_an_inherited_key_is_blamed_on_the_file_that_has_it(tmp_path):
    steps = {"Base": step(Next="Gone"), "Kid": {"Parent": "Base"}}
    with pytest.warns(AssetWarning):
        assets = InteractionAssets(write_pack(tmp_path, steps=steps, roots={"Go": root("Kid")}))
    with pytest.raises(FormatError, match=r"Base.json: Next: no pack has"):
        run_root(assets)
