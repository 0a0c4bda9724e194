"""Rules about the repository as a whole."""

import ast
import collections
import os
import re
import shutil
from pathlib import Path

import pytest

import jaxcore
import pipelines
from jaxcore.native.library import instruction_set
from jaxcore.native.loading import load_library
from pipelines.formats.native import library

ROOT = Path(__file__).parents[1]


STACK = [
    *("support", "device", "voxels", "formats", "rays", "lighting", "queries", "saves", "world"),
    *("combat", "scenes", "envs", "pictures", "draw", "bench", "cli", "public"),
]
COMBAT_STACK = ["melee", "volumes", "interactions", "arena"]


def imported_modules(path):
    """Also finds the imports that are inside functions, or only for the type checker."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, path
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def upward_imports(package, stack):
    """Returns the imports of a package's folders from those that come later in a list."""
    folder, upward = Path(pipelines.__file__).parents[1].joinpath(*package.split(".")), set()
    for path in set(folder.rglob("*.py")) - {folder / "__init__.py"}:
        own = path.relative_to(folder).parts[0].removesuffix(".py")
        for module in imported_modules(path):
            other = module.removeprefix(f"{package}.").split(".")[0]
            if module.startswith(f"{package}.") and stack.index(other) > stack.index(own):
                upward.add((own, module))
    return upward


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_jaxcore_never_imports_pipelines():
    imports = {
        path: {module.split(".")[0] for module in imported_modules(path)}
        for path in Path(jaxcore.__file__).parent.rglob("*.py")
    }
    assert any("jax" in packages for packages in imports.values())
    assert [path for path, packages in imports.items() if "pipelines" in packages] == []


def test_pipelines_is_a_stack():
    notebook_picture = ("world", "pipelines.pictures.summary.summary_html")
    assert upward_imports("pipelines", STACK) == {notebook_picture}
    assert upward_imports("pipelines.combat", COMBAT_STACK) == set()


def test_only_its_own_folder_reads_a_worlds_private_members():
    folder = Path(pipelines.__file__).parent
    others = set(folder.rglob("*.py")) - set(folder.glob("world/*.py"))
    assert [path for path in others if re.search(r"world\._(?!repr)", path.read_text())] == []


@pytest.mark.skipif(library.load() is None, reason="the native codecs were not built")
def test_a_library_from_another_version_of_the_source_is_refused(tmp_path):
    for version in ("same", "other"):
        shutil.copytree(Path(library.__file__).parent, tmp_path / version)
    with (tmp_path / "other" / "src" / "codecs.h").open("a") as header:
        header.write("\n")
    assert load_library(tmp_path / "same" / "voxjax_codecs.so") is not None
    with pytest.raises(ImportError, match=r"another version .*pip install -e"):
        load_library(tmp_path / "other" / "voxjax_codecs.so")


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
    "page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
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


def test_only_the_device_folder_and_the_command_ask_where_they_run():
    asking = re.compile(
        r"\b(is_on_cpu|is_for_cpu|CPU_BACKENDS|choose_backend|available_backends|shares_memory"
        r"|instruction_set|has_cuda|default_backend|default_device|local_devices|devices|platform"
        r"|local_mesh|mesh_of|tracing_for)\b"
    )
    folder, found = Path(pipelines.__file__).parent, set()
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Attribute) and ast.unparse(node) != "sys.platform":
                words = node.attr
            elif isinstance(node, ast.Compare) and "bench" not in path.parts:  # it times each
                words = "platform" * bool(re.search(r"backend .*'\w+'", ast.unparse(node)))
            else:
                words = node.name if isinstance(node, ast.alias) else ""
            if asking.fullmatch(words):
                found.add(path.relative_to(folder).parts[0])
    assert found == {"device", "cli"}


def test_core_types_are_built_with_named_fields():
    sources = [*Path(jaxcore.__file__).parent.rglob("*.py"), *ROOT.glob("pipelines/**/*.py")]
    assert [path for path in sources if re.search(r"\._make\(\s*\[", path.read_text())] == []


def source_trees(*folders):
    for path in (
        path
        for folder in folders
        for path in (Path(pipelines.__file__).parents[1] / folder).rglob("*.py")
    ):
        yield path, ast.parse(path.read_bytes())


def test_no_two_classes_share_a_name():
    classes = (n for _, tree in source_trees("jaxcore", "pipelines") for n in ast.walk(tree))
    names = collections.Counter(n.name for n in classes if isinstance(n, ast.ClassDef))
    assert len(names) > 300 and [name for name, count in names.items() if count > 1] == []


def test_combats_objects_leave_the_private_members_of_other_files_alone():
    strays = []
    for path, tree in source_trees("pipelines/combat"):
        uses = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
        own = {use.attr for use in uses if ast.unparse(use.value) == "self"}
        own |= {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
        own |= {"_replace", "_asdict", "_fields", "_make"}  # of named tuples
        strays += [
            (path.name, u.attr) for u in uses if re.match("_[a-z]", u.attr) and u.attr not in own
        ]
    assert strays == []
