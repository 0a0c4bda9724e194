"""Runs the notebooks' cells in this process, which is quicker than a kernel for each."""

import ast
import json
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import pytest

import voxjax as vx

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))


def run_cell(source, names):
    """Returns the value of the last line, as a notebook shows it."""
    *statements, last = ast.parse(source).body
    is_shown = isinstance(last, ast.Expr) and not source.endswith(";")
    exec(compile(ast.Module(statements + [last] * (not is_shown), []), "cell", "exec"), names)
    return eval(compile(ast.Expression(last.value), "cell", "eval"), names) if is_shown else None


def kinds_shown(value):
    methods = {"text/html": "_repr_html_", "image/jpeg": "_repr_jpeg_", "text/plain": "__repr__"}
    offered = {kind: getattr(value, name) for kind, name in methods.items() if hasattr(value, name)}
    return set() if value is None else {kind for kind, show in offered.items() if show()}


def test_the_readme_lists_every_notebook():
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    assert NOTEBOOKS and all(f"notebooks/{path.name}" in readme for path in NOTEBOOKS)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_what_was_saved_with_it(path):
    plt.switch_backend("agg")
    cells, names = json.loads(path.read_bytes())["cells"], {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        with (
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
        ):  # as it is for users
            value = run_cell("".join(cell["source"]), names)
        saved = {output["output_type"]: output for output in cell["outputs"]}
        assert "error" not in saved
        assert kinds_shown(value) == set(saved.get("execute_result", {}).get("data", ()))
        assert bool(plt.get_fignums()) == ("display_data" in saved)
        plt.close("all")


def test_the_dark_spots_of_an_old_save_get_torches_in_air_alone(data):
    """The box is a stretch of the village's mine, with rails on its floors."""
    world = vx.World.open(data / "minecraft/1.16.5-village", box=((16, 24, -64), (48, 40, -40)))
    before, names = world.block_ids(*world.bounds), {}
    assert len(world.find("rail")) > 10 and world.data_version == 2586
    imports, _, *cells, _, _ = code_of(NOTEBOOKS[1])
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        run_cell(imports, names)
        names["world"] = world
        for cell in cells:
            run_cell(cell, names)
    changed = world.block_ids(*world.bounds) != before
    assert changed.any() and not before[changed].any()
    assert (world.light_at(names["dark_at_first"]) & 15).min() == 8


def code_of(path):
    cells = json.loads(path.read_bytes())["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
