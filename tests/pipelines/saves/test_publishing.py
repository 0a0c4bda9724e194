"""A write in place leaves the old save or the new one, whatever stops it."""

import contextlib
import itertools
import json
import multiprocessing
import os
import shutil
import sys
import time

import numpy as np
import pytest

from pipelines import World, relight_world
from pipelines.saves import journal
from tests.builders.minecraft import chunk, section, write_region
from tests.pipelines.saves.test_write_back import as_bytes
from tests.reference.saves import files_in

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and file locks")

FILE_EVENTS = {"open", "os.rename", "os.remove", "os.truncate", "os.chmod", "os.chown", "os.mkdir"}
watchers = []


def on_event(event, arguments):
    is_a_read = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if watchers and event in FILE_EVENTS and not is_a_read:
        notify()


def notify():
    watcher = watchers.pop()  # so that its own file operations do not count
    try:
        watcher()
    finally:
        watchers.append(watcher)


@pytest.fixture(scope="module")
def watching():
    """Gives a context in which a function is called before every operation that changes a file."""
    sys.addaudithook(on_event)

    @contextlib.contextmanager
    def watch(watcher):
        def fsync(descriptor):
            notify()

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            watchers.append(watcher)
            try:
                yield
            finally:
                watchers.clear()

    return watch


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Has a build in one region, an empty place in the next, and a third region beside that."""
    save = tmp_path_factory.mktemp("original")
    ground = section(0, "stone")
    write_region(save / "region", {(-1, 0): chunk(-1, 0, [ground, section(1, "gold_block")])})
    write_region(save / "region", {(0, 0): chunk(0, 0, [ground])}, external=True)
    write_region(save / "region", {(0, -1): chunk(0, -1, [ground])})
    write_region(save / "poi", {(0, 0): as_bytes('{Sections: {"1": {Valid: 1b}}}')})
    (save / "level.dat").write_text("the level")
    (save / "session.lock").touch()
    return save


def move_the_build(save):
    world, build = World.open(save), World.open(save, box=((-16, 16, 0), (0, 32, 16)))
    world.fill(*build.bounds, 0)
    world.paste(build, (0, 16, 0))
    return world


@pytest.fixture(scope="module")
def outcomes(original, tmp_path_factory):
    """The files before the move, and after it."""
    save = shutil.copytree(original, tmp_path_factory.mktemp("moved") / "save")
    move_the_build(save).write_back(in_place=True)
    assert files_in(save) != files_in(original)
    return files_in(original), files_in(save)


@pytest.fixture
def save(original, tmp_path):
    return shutil.copytree(original, tmp_path / "save")


def visible(folder):
    return {name: data for name, data in files_in(folder).items() if "/." not in f"/{name}"}


def test_an_interrupt_at_each_file_operation(original, outcomes, watching, tmp_path):
    seen = []
    for step in itertools.count():
        save, calls = shutil.copytree(original, tmp_path / str(step)), itertools.count()
        world = move_the_build(save)

        def interrupt(step=step, calls=calls):
            if next(calls) == step:
                raise KeyboardInterrupt

        with contextlib.suppress(KeyboardInterrupt), watching(interrupt):
            world.write_back(in_place=True)
            break
        seen.append(outcomes.index(visible(save)))
        world.write_back(in_place=True)
        assert files_in(save) == outcomes[1]
    assert seen == sorted(seen) and seen.count(0) > 10 and seen.count(1) > 10


@pytest.fixture(scope="module")
def killed_saves(original, watching, tmp_path_factory):
    """Copies of a save as a kill would leave it, one before each file operation of the write."""
    folder, copies = tmp_path_factory.mktemp("killed"), []
    save = shutil.copytree(original, folder / "save")
    world = move_the_build(save)
    with watching(lambda: copies.append(shutil.copytree(save, folder / str(len(copies))))):
        world.write_back(in_place=True)
    return copies


@pytest.fixture
def half_written(killed_saves, outcomes, tmp_path):
    """The build is cleared, and the region that it moves to is still the old one."""
    before, after = outcomes
    names = ("region/r.-1.0.mca", "region/c.0.0.mcc")
    wanted = [after[names[0]], before[names[1]]]
    found = next(each for each in killed_saves if [files_in(each)[n] for n in names] == wanted)
    return shutil.copytree(found, tmp_path / "half")


@pytest.mark.parametrize("opened", [".", "region", "region/r.0.-1.mca"])
def test_a_kill_at_each_file_operation(killed_saves, outcomes, tmp_path, opened):
    seen = []
    for killed in killed_saves:
        save = shutil.copytree(killed, tmp_path / killed.name)
        World.open(save / opened)
        seen.append(outcomes.index(visible(save)))
        if not seen[-1]:
            move_the_build(save).write_back(in_place=True)
            assert files_in(save) == outcomes[1]
    assert seen == sorted(seen) and seen.count(0) > 10 and seen.count(1) > 10


@pytest.mark.parametrize(
    "command",
    [("info",), ("convert", "--out", "store"), ("relight", "--out", "lit")],
    ids=lambda command: command[0],
)
def test_every_command_finishes_a_committed_write(voxjax, half_written, outcomes, command):
    assert voxjax(command[0], half_written, *command[1:]).status == 0
    assert files_in(half_written) == outcomes[1]


def test_a_file_that_changed_after_a_kill_is_not_replaced_and_ours_is_kept(half_written, outcomes):
    write_region(half_written / "region", {(0, 0): chunk(0, 0)}, external=True)
    theirs = files_in(half_written)["region/c.0.0.mcc"]
    with pytest.raises(ValueError, match=r"c\.0\.0\.mcc: something else changed it.*kept as"):
        World.open(half_written)
    World.open(half_written)
    left = files_in(half_written)
    assert left["region/c.0.0.mcc"] == theirs
    assert left["region/c.0.0.mcc.voxjax-kept"] == outcomes[1]["region/c.0.0.mcc"]
    assert left == visible(half_written)


def write_when_told(saves, ready):
    world = move_the_build(saves[0])
    started = time.perf_counter()
    world.write_back(in_place=True)
    seconds, world = time.perf_counter() - started, move_the_build(saves[1])
    ready.send(seconds)
    world.write_back(in_place=True)


@pytest.mark.parametrize("share", np.random.default_rng(0).uniform(0.3, 1, 2).round(2).tolist())
def test_a_real_kill_leaves_no_lock_behind(original, save, outcomes, tmp_path, share):
    spawning = multiprocessing.get_context("spawn")
    heard, ready = spawning.Pipe(duplex=False)
    trial = shutil.copytree(original, tmp_path / "trial")
    writer = spawning.Process(target=write_when_told, args=([trial, save], ready))
    writer.start()
    ready.close()
    time.sleep(heard.recv() * share)
    writer.kill()
    writer.join()
    World.open(save).write_back(in_place=True)
    assert files_in(save) in outcomes


def save_as_the_game_would(save):
    write_region(save / "region", {(0, -1): chunk(0, -1, [section(0, "diamond_block")])})
    return files_in(save)["region/r.0.-1.mca"]


@pytest.mark.parametrize("job", ["write_back", "relight"])
def test_a_region_that_is_only_relit_is_not_replaced_if_it_has_changed(save, outcomes, job):
    world, theirs = World.open(save, box=((0, 0, 0), (16, 32, 16))), []
    world.fill((0, 16, 0), (1, 17, 1), "glowstone")

    def progress(done, total):
        if done == (total if job == "write_back" else 0):
            theirs.append(save_as_the_game_would(save))

    with pytest.raises(ValueError, match=r"r\.0\.-1\.mca: it was changed while the job ran"):
        if job == "write_back":
            world.write_back(in_place=True, progress=progress)
        else:
            relight_world(save, in_place=True, progress=progress)
    assert files_in(save)["region/r.0.-1.mca"] == theirs[0]
    if job == "write_back":
        assert files_in(save) == outcomes[0] | {"region/r.0.-1.mca": theirs[0]}


def test_each_file_is_checked_just_before_its_own_rename(save, monkeypatch):
    world, move, theirs = move_the_build(save), journal.move_into_place, []

    def move_and_meddle(temporary, path):
        move(temporary, path)
        if not theirs:
            theirs.append(save_as_the_game_would(save))

    monkeypatch.setattr(journal, "move_into_place", move_and_meddle)
    with pytest.raises(ValueError, match=r"r\.0\.-1\.mca: something else changed it"):
        world.write_back(in_place=True)
    assert files_in(save)["region/r.0.-1.mca"] == theirs[0]


@pytest.mark.parametrize("other", [".", "region", "region/r.0.0.mca"])
def test_two_runs_never_share_a_save_by_whatever_path(save, other):
    refused = []

    def progress(done, total):
        with pytest.raises(BlockingIOError, match="another run of voxjax") as caught:
            relight_world(save / other, in_place=True)
        refused.append(caught)

    move_the_build(save).write_back(in_place=True, progress=progress)
    assert refused


@pytest.mark.parametrize(("name", "temporary"), [("../mine", "theirs"), ("level.dat", "../mine")])
def test_a_strangers_journal_reaches_nothing_outside_its_world(save, tmp_path, name, temporary):
    (tmp_path / "theirs").write_text("theirs")
    (tmp_path / "mine").write_text("mine")
    target = save / name
    former = [journal.stamp_of(target), journal.digest_of(target)]
    plan = {"options": {}, "files": {}, "folders": ["region"], "can_resume": False}
    entry = {"name": "edits", "written": {name: [temporary, [0, 0, 0], *former]}, "report": {}}
    (save / ".voxjax-job").write_text(f"{json.dumps(plan)}\n{json.dumps(entry)}\n")
    World.open(save)
    assert (tmp_path / "mine").read_text() == "mine"
