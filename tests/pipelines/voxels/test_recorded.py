"""LegacyShell's own answers on three real maps."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pipelines import World

TOLERANCE = 0.001


@pytest.fixture(scope="module", params=["castle", "moonbase", "squileggcy"])
def recorded(request, data):
    shell = data / "shell"
    world = World.open(shell / f"maps/{request.param}.json", shell / "models/blocks.babylon")
    with np.load(shell / f"answers/{request.param}.npz") as answers:
        return world, dict(answers)


def rows_of(answers, group, wanted=True):
    """The rows that do not depend on rounding, and on which the game is geometrically exact."""
    kept = answers[f"{group}_stable"] & answers.get(f"{group}_exact_agrees", True) & wanted
    assert kept.mean() > 0.6
    names = [name for name in answers if name.startswith(f"{group}_")]
    return SimpleNamespace(**{n.removeprefix(f"{group}_"): answers[n][kept] for n in names})


def in_map(world, points):
    return np.all((points >= 0) & (points < world.bounds.high), axis=1)


def assert_same_hits(found, rows, *fields):
    assert_array_equal(found.hit, rows.hit)
    assert 0.1 < rows.hit.mean() < 0.9
    for name in fields:
        ours, theirs = getattr(found, name)[rows.hit], getattr(rows, name)[rows.hit]
        assert_allclose(ours, theirs, rtol=0, atol=TOLERANCE, err_msg=name)


def test_rays(recorded, backend):
    world, answers = recorded
    rows = rows_of(answers, "ray", in_map(world, answers["ray_origin"]))
    hits = world.raycast(rows.origin, rows.direction, rows.length, backend=backend)
    assert_same_hits(hits, rows, "cell", "point")


def test_players(recorded, backend):
    world, answers = recorded
    rows = rows_of(answers, "player")
    assert_same_hits(world.collide_players(rows.position, rows.scale, backend=backend), rows)


def test_points(recorded, backend):
    world, answers = recorded
    rows = rows_of(answers, "point")
    found = world.collide_points(rows.position, rows.ignore_soft, backend=backend)
    assert_same_hits(found, rows, "cell")


def test_grenades(recorded, backend):
    world, answers = recorded
    rows = rows_of(answers, "grenade", in_map(world, answers["grenade_position"] - (0, 0.07, 0)))
    after = world.step_grenades(rows.position, rows.velocity, backend=backend)
    assert_same_hits(after, rows, "cell", "point", "normal")
    assert_allclose(after.position, rows.next_position, rtol=0, atol=1e-5)
    assert_allclose(after.velocity, rows.next_velocity, rtol=0, atol=TOLERANCE)


def test_blasts_differ_as_often_as_an_exact_ray_does(recorded):
    """The game ignores shapes and measures to a cell's corner, which changes about one in seven."""
    world, answers = recorded
    blasts = world.blast_players(answers["blast_origin"], answers["blast_player"])
    in_range = blasts.distance < 3
    assert not answers["blast_damaged"][~in_range].any()
    assert 0.1 < np.mean((blasts.damaged != answers["blast_damaged"])[in_range]) < 0.2
