import dataclasses

import numpy as np
import pytest

from pipelines import Triggers, Volume, VolumeIndex, VolumeShape, World

GATE = Volume("gate", (0, 0, 0), VolumeShape.box((0, 0, 0), (4, 2, 4)))
INSIDE, OUTSIDE = (2, 0, 2), (9, 0, 2)


def watch(world=None, admits=None, **changes):
    index = VolumeIndex()
    index.mark_changed(dataclasses.replace(GATE, **changes))
    return Triggers(index, world, admits)


def tick(triggers, time=0, kinds="Player", **feet):
    events = triggers.tick(time, list(feet), list(feet.values()), kinds=kinds)
    assert all(event.volume == "gate" for event in events)
    return " ".join(f"{event.kind}:{event.entity}" for event in events)


def test_walking_through():
    triggers = watch()
    events = [tick(triggers, a=(x, 0, 2)) for x in (-1, 0, 4, 4.01)]
    assert events == ["", "ENTER:a TICK:a", "TICK:a", "EXIT:a"]


def test_feet_middle_and_head_count_and_nothing_between():
    assert tick(watch(), a=(2, -1.7, 2)) == "ENTER:a TICK:a"
    sheet = watch(shape=VolumeShape.box((0, 0, 0), (4, 0.1, 4)))
    assert tick(sheet, a=(2, -0.85, 2), b=(2, -0.5, 2)) == "ENTER:a TICK:a"


@pytest.mark.parametrize("change", [{"enabled": False}, {"position": (50, 0, 0)}])
def test_disabling_or_moving_a_volume_is_an_exit(change):
    triggers = watch()
    tick(triggers, a=INSIDE)
    triggers.index.mark_changed(dataclasses.replace(GATE, **change))
    assert [tick(triggers, a=INSIDE) for _ in range(2)] == ["EXIT:a", ""]
    triggers.index.mark_changed(GATE)
    assert [tick(triggers, a=INSIDE) for _ in range(2)] == ["ENTER:a TICK:a", "TICK:a"]


def test_what_is_removed_gets_no_exit():
    triggers = watch()
    tick(triggers, a=INSIDE, b=INSIDE)
    assert tick(triggers, a=INSIDE) == "TICK:a"
    triggers.index.mark_removed(GATE)
    assert tick(triggers, a=INSIDE) == tick(triggers) == ""


@pytest.mark.parametrize(("mode", "other"), [("PER_ENTITY", "ENTER:b TICK:b"), ("TOTAL", "")])
def test_a_stay_that_begins_in_a_cooldown_has_only_an_exit(mode, other):
    triggers = watch(cooldown=1, cooldown_mode=mode)
    tick(triggers, 0.1, a=INSIDE)
    tick(triggers, 0.2, a=OUTSIDE)
    assert tick(triggers, 0.5, a=INSIDE, b=INSIDE) == other
    assert tick(triggers, 1.1, a=INSIDE) == ""
    assert tick(triggers, 1.1, a=OUTSIDE) == "EXIT:a"
    assert tick(triggers, 1.1, a=INSIDE) == "ENTER:a TICK:a"


def test_target_types_and_conditions():
    triggers = watch(admits=lambda volume, entity: entity != "c", target_types=["Npc"])
    kinds = ["Player", "Npc", "Npc"]
    assert tick(triggers, 0, kinds, a=INSIDE, b=INSIDE, c=INSIDE) == "ENTER:b TICK:b"
    assert tick(triggers, 0, kinds, a=OUTSIDE, b=OUTSIDE, c=OUTSIDE) == "EXIT:b EXIT:c"
    with pytest.raises(ValueError, match="not 'Cow'"):
        tick(triggers, 0, "Cow", a=INSIDE)
    with pytest.raises(ValueError, match=r"feet of the shape \(1, 3\)"):
        tick(triggers, a=(1, 2))


@pytest.mark.parametrize(("keep_loaded", "after"), [(False, "EXIT:a"), (True, "TICK:a")])
def test_a_volume_rests_while_its_chunk_is_unloaded(keep_loaded, after):
    world = World.from_array(np.zeros((64, 4, 32), int), ["air"])
    triggers = watch(world, keep_loaded=keep_loaded)
    assert tick(triggers, a=INSIDE) == "ENTER:a TICK:a"
    world.unload((0, 0, 0), (32, 4, 32))
    assert tick(triggers, a=INSIDE) == after
