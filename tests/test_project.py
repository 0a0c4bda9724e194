"""Rules about the repository as a whole."""

import ast
import os
import re
from pathlib import Path

import pytest

import jaxcore
from jaxcore.native.library import instruction_set
from pipelines.formats.native import library

ROOT = Path(__file__).parents[1]


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.split(".")[0]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_jaxcore_never_imports_pipelines():
    imports = {
        path: set(imported_packages(path)) for path in Path(jaxcore.__file__).parent.rglob("*.py")
    }
    assert any("jax" in packages for packages in imports.values())
    assert [path for path, packages in imports.items() if "pipelines" in packages] == []


@pytest.mark.skipif(
    not os.environ.get("VOXJAX_REQUIRE_NATIVE"), reason="only where they are required"
)
def test_the_native_kernels_loaded():
    assert instruction_set() is not None
    assert library.load() is not None


def test_ci_runs_the_readme_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*$", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_the_examples_in_the_docs_run_and_their_links_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(), {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        if not re.search(r'"saves/|"world\.zarr"', example):  # those need the reader's own files
            exec(example, names)
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text):
        target = page.parent / link if link else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (link, anchor)
