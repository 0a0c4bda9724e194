from types import SimpleNamespace

import numpy as np

import jaxcore
from jaxcore import available_backends
from pipelines.bench import plain, twins


def test_every_back_end_and_baseline_is_checked_and_timed(voxjax):
    result = voxjax("bench", "--size", 64, "--rounds", 1, "--baselines", "--json")
    rows = {(row["work"], row["name"]): row for row in result.json["results"]}
    assert {("rays", name) for name in (*available_backends(), "plain DDA in JAX")} < rows.keys()
    assert {("light cells", "dense stencil"), ("clip tests", "portable")} < rows.keys()
    assert {
        ("player ticks", available_backends()[0]),
        ("edits lit", available_backends()[0]),
    } < rows.keys()
    assert all(row["is_right"] and row["per_second"] > 0 for row in rows.values())
    assert result.status == 0


def test_a_wrong_answer_shows_and_fails(voxjax, monkeypatch):
    monkeypatch.setattr(plain, "walk", lambda solid, origins, _: np.ones(len(origins)))
    relight = jaxcore.relight

    def dim_relight(grid, backend=None):
        light = relight(grid, backend=backend)
        cells = light.light.cells.at[0, 0, 0, 0].set(int(backend == "scalar"))
        return light._replace(
            light=light.light._replace(slots=light.light.slots.at[0].set(0), cells=cells)
        )

    monkeypatch.setattr(
        twins, "jaxcore", SimpleNamespace(**vars(jaxcore) | {"relight": dim_relight})
    )
    result = voxjax("bench", "--size", 64, "--rounds", 1, "--no-baselines")
    wrong = {line.split()[0] for line in result.out.splitlines() if "WRONG" in line}
    assert wrong == {"rays", "light"} and result.status == 1
