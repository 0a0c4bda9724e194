"""What users see of the package: its name, its docstrings and their examples."""

import doctest
import functools
import inspect
import re
import subprocess
import sys
import typing

import jax
import numpy as np
import pytest

import jaxcore
import pipelines
import voxjax as vx

OURS = ("jaxcore", "pipelines")


def members(owner):
    for base in owner.__mro__:
        for name, value in vars(base).items() if base.__module__.startswith(OURS) else ():
            value = getattr(value, "__func__", value)
            is_code = inspect.isfunction(value) and value.__module__.startswith(OURS)
            if not name.startswith("_") and (is_code or isinstance(value, property)):
                yield f"{owner.__name__}.{name}", value


@functools.cache
def public():
    """Returns every public function, class, method and property, by name."""
    found = {}
    for module in (pipelines, vx.draw, vx.kernels):
        for name in module.__all__:
            value = getattr(module, name)
            if callable(value):
                found[f"{module.__name__}.{name}"] = value
                found.update(members(value) if inspect.isclass(value) else ())
    return found


def functions():
    return {name: value for name, value in public().items() if is_function(value)}


def is_function(value):
    return callable(value) and not inspect.isclass(value)


def test_voxjax_gives_everything():
    assert vx.kernels is jaxcore and vx.__version__ == pipelines.__version__
    assert all(getattr(vx, name) is getattr(pipelines, name) for name in pipelines.__all__)


def test_every_docstring_starts_with_a_sentence_and_names_only_real_arguments():
    faults = [n for n, v in public().items() if not re.match(r".{12,}\.$", v.__doc__ or "", re.M)]
    for name, function in functions().items():
        text, parameters = inspect.getdoc(function), inspect.signature(function).parameters
        listed = re.findall(r"^    \**(\w+): ", text.partition("Args:")[2].split("\n\n")[0], re.M)
        if listed != [each for each in parameters if each in listed]:
            faults.append(f"{name}: Args")
    assert faults == []


def test_every_result_has_a_real_type_that_is_exported():
    exported = {value for value in public().values() if inspect.isclass(value)}
    opaque = {"Root", "Item"}  # they are only handed back to the library
    for name, function in functions().items():
        result = str(inspect.signature(function).return_annotation)
        assert "Any" not in re.findall(r"\w+", result), name
        kind = vars(sys.modules[function.__module__]).get(result.rpartition(".")[2].strip("'>"))
        if inspect.isclass(kind) and kind.__module__.startswith(OURS):
            assert kind in exported or kind.__name__ in opaque, name
    for kind in exported:
        assert typing.Any not in typing.get_type_hints(kind).values(), kind


def test_a_signature_fits_on_a_screen():
    assert max(len(str(inspect.signature(each))) for each in functions().values()) < 600


@pytest.mark.parametrize("name", [n for n, v in public().items() if ">>>" in (v.__doc__ or "")])
def test_the_example_in_a_docstring(name, tmp_path):
    ids = np.zeros((8, 8, 8), int)
    ids[:, 0] = 1
    lamp = vx.Block("lamp", vx.Opacity.TRANSPARENT, light=(15, 9, 2))
    floor = vx.World.from_array(ids, ["air", "stone", lamp])  # as the reference's first page has it
    names = {"vx": vx, "np": np, "jax": jax, "floor": floor, "folder": tmp_path}
    example = doctest.DocTestParser().get_doctest(
        inspect.getdoc(public()[name]), names, name, "", 0
    )
    assert doctest.DocTestRunner().run(example).failed == 0


def run_in(folder, program):
    return subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True
    )


def test_a_users_own_pipelines_folder_is_not_hidden_and_we_say_if_it_hides_ours(tmp_path):
    (tmp_path / "pipelines").mkdir()
    (tmp_path / "pipelines" / "etl.py").write_text("STAGES = 3")
    assert run_in(tmp_path, "import voxjax, pipelines.etl as e; print(e.STAGES)").stdout == "3\n"
    (tmp_path / "pipelines" / "__init__.py").touch()
    assert run_in(tmp_path, "import pipelines.etl as e; print(e.STAGES)").stdout == "3\n"
    assert f"{tmp_path}/pipelines/__init__.py hides" in run_in(tmp_path, "import voxjax").stderr
