import numpy as np

from jaxcore import available_backends
from pipelines.bench import plain


def test_every_back_end_and_baseline_is_checked_and_timed(voxjax):
    result = voxjax("bench", "--size", 64, "--rounds", 1, "--baselines", "--json")
    rows = {(row["work"], row["name"]): row for row in result.json["results"]}
    assert {("rays", name) for name in (*available_backends(), "plain DDA in JAX")} < rows.keys()
    assert {("light cells", "dense stencil"), ("clip tests", "portable")} < rows.keys()
    assert all(row["is_right"] and row["per_second"] > 0 for row in rows.values())
    assert result.status == 0


def test_a_wrong_answer_shows_and_fails(voxjax, monkeypatch):
    monkeypatch.setattr(plain, "walk", lambda solid, origins, _: np.ones(len(origins)))
    result = voxjax("bench", "--size", 64, "--rounds", 1, "--no-baselines")
    wrong = {line.split()[0] for line in result.out.splitlines() if "WRONG" in line}
    assert wrong == {"rays"} and result.status == 1
