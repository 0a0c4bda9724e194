"""Whatever interrupts a job, nothing is lost and the same command finishes it."""

import contextlib
import errno
import functools
import itertools
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from pipelines import FormatError, World, relight_world
from pipelines.saves import job
from tests.builders.minecraft import chunk, section, write_region
from tests.pipelines.saves.conftest import COMMAND
from tests.reference.saves import files_in

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and file locks")


def visible(folder):
    return {name: data for name, data in files_in(folder).items() if "/." not in f"/{name}"}


def interrupt_after(regions, *arguments, **options):
    def progress(done, total):
        if done == regions:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        relight_world(*arguments, **options, progress=progress)


def target_of(world, out, in_place):
    return (world, {"in_place": True}) if in_place else (out, {"out": out})


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("can_tidy", [False, True], ids=["killed", "disk full"])
def test_a_fault_at_every_write(tmp_path, monkeypatch, in_place, can_tidy):
    original = tmp_path / "original"
    write_region(original / "region", {(0, 0): chunk(0, 0)}, external=True)
    write_region(original / "region", {(-1, 0): chunk(-1, 0)})
    for name in ("level.dat", "notes.txt"):
        (original / name).write_text(name)
    relight_world(original, tmp_path / "relit")
    before, after = files_in(original), files_in(tmp_path / "relit")

    for step in itertools.count():
        world = shutil.copytree(original, tmp_path / f"world {step}")
        target, options = target_of(world, tmp_path / f"out {step}", in_place)
        calls = itertools.count()

        def sync(descriptor, step=step, calls=calls):
            if next(calls) == step:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch, contextlib.suppress(OSError):
            patch.setattr(os, "fsync", sync)
            if not can_tidy:
                patch.setattr(job.Job, "_settle", lambda *_: None)
            relight_world(world, **options)
            break
        left = visible(target)
        assert all(data in (after[name], in_place and before[name]) for name, data in left.items())
        assert set(left) == set(before) if in_place or "level.dat" in left else True
        assert in_place or files_in(world) == before
        relight_world(world, **options)
        assert files_in(target) == after
    assert step > 7


@pytest.mark.parametrize(("ending", "status"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_a_signal_ends_the_workers_too_and_the_command_resumes(
    voxjax, tmp_path, out, ending, status
):
    world = tmp_path / "world"
    for x in range(12):
        write_region(world, {(32 * x + i, i): chunk(32 * x + i, i) for i in range(16)})
    before = files_in(world)
    arguments = ["relight", world, "--out", out, "--tile-size", "32"]
    command = [*COMMAND, *arguments, "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        while not any(out.glob("r.*")) and process.poll() is None:
            time.sleep(0.005)
        # A terminal sends Ctrl-C to all the processes, but kill -9 reaches only one.
        (os.killpg if ending == "SIGINT" else os.kill)(process.pid, getattr(signal, ending))
        _, errors = process.communicate(timeout=60)  # the workers hold the pipe while they live
    assert process.returncode == status
    assert b"Traceback" not in errors
    assert files_in(world) == before

    done = {path: path.stat().st_ino for path in out.glob("r.*")}
    # A kill may fall between a region's line in the journal and its renaming.
    resumed = voxjax(*arguments, "--json").json["resumed"]
    assert 0 < len(done) <= resumed <= len(done) + (ending == "SIGKILL") and resumed < 12
    assert {path: path.stat().st_ino for path in done} == done
    relight_world(world, tmp_path / "undisturbed")
    assert files_in(out) == files_in(tmp_path / "undisturbed")


def test_a_write_that_the_system_cuts_short_is_named(minecraft_world, relit_files, out):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); "
    command = [*COMMAND[:2], limit + COMMAND[2], "relight", minecraft_world, "--out", out]
    failed = subprocess.run(command, capture_output=True, text=True)
    assert (failed.returncode, failed.stderr.count("\n")) == (2, 1)
    assert "r.-1.-1.mca: File too large" in failed.stderr
    relight_world(minecraft_world, out)
    assert files_in(out) == relit_files


@pytest.mark.parametrize("in_place", [False, True])
def test_a_changed_source_is_noticed_even_with_its_old_size_and_time(
    own_world, out, relit_files, in_place
):
    target, options = target_of(own_world, out, in_place)
    interrupt_after(2, own_world, **options)
    path = own_world / "region" / "r.0.0.mca"
    status = path.stat()
    path.write_bytes(path.read_bytes())
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(ValueError, match=r"region/r\.0\.0\.mca was changed; --restart"):
        relight_world(own_world, **options)
    assert relight_world(own_world, **options, restart=True).resumed == 0
    assert files_in(target) == relit_files


def test_options_that_change_the_result_are_noticed_and_others_are_free(
    own_world, out, tmp_path, relit_files
):
    table = tmp_path / "table.json"
    table.write_text('{"blocks": {}}')
    interrupt_after(2, own_world, out, blocks=table)
    with pytest.raises(ValueError, match="the calculation changed"):
        relight_world(own_world, out, blocks=table, calculation="fullbright")
    with pytest.raises(ValueError, match="the block definitions changed"):
        relight_world(own_world, out)
    (out / "region" / "r.-1.0.mca").unlink()
    with (out / ".voxjax-unfinished").open("a") as journal:
        journal.write('{"region": "cut sho')
    report = relight_world(own_world, out, blocks=table, tile_size=64)
    assert (report.resumed, report.lit, files_in(out)) == (1, 34, relit_files)


def test_a_restart_removes_what_the_source_no_longer_has_and_nothing_else(own_world, out):
    interrupt_after(2, own_world, out)
    (own_world / "region" / "r.-1.-1.mca").unlink()
    (out / "mine.txt").write_text("mine")
    relight_world(own_world, out, restart=True)
    assert set(files_in(out)) == {*files_in(own_world), "mine.txt"}


def test_a_source_that_changes_during_the_job_is_an_error(own_world, out):
    def progress(done, total):
        (own_world / "late.txt").touch()

    with pytest.raises(ValueError, match=r"late\.txt was added while the job ran"):
        relight_world(own_world, out, progress=progress)
    assert not (out / "level.dat").exists()


def test_half_a_copy_is_no_world(minecraft_world, out):
    interrupt_after(2, minecraft_world, out)
    for attempt in (World.open, functools.partial(relight_world, in_place=True)):
        with pytest.raises(FormatError, match="it is half of a copy"):
            attempt(out)


def test_guesses_are_not_resumed_over_without_their_flag(tmp_path, out):
    write_region(tmp_path / "w", {(0, 0): chunk(0, 0, [section(0, "mod:ore")])})
    interrupt_after(1, tmp_path / "w", out, allow_unknown=True)
    report = relight_world(tmp_path / "w", out)
    assert (report.resumed, list(report.guesses)) == (0, ["mod:ore"])


def test_in_place_minds_only_its_own_folders_and_drafts(own_world):
    alias = own_world / "dimensions" / "minecraft" / "overworld" / "region"
    alias.parent.mkdir(parents=True)
    alias.symlink_to(own_world / "region")
    (theirs := own_world / "region" / ".abc.voxjax-part").touch()
    assert relight_world(own_world, in_place=True).lit == 34
    assert theirs.exists()


def test_a_link_cannot_put_the_copy_inside_the_world(own_world, tmp_path):
    (tmp_path / "backups").mkdir()
    (own_world / "backups").symlink_to(tmp_path / "backups")
    with pytest.raises(ValueError, match="inside one another"):
        relight_world(own_world, tmp_path / "backups" / "relit")


def test_two_runs_never_share_a_destination(minecraft_world, out):
    def progress(done, total):
        with pytest.raises(OSError, match="another run of voxjax"):
            relight_world(minecraft_world, out)

    assert relight_world(minecraft_world, out, progress=progress).lit == 34


LOCK = (
    "import fcntl, sys; f = open(sys.argv[1], 'r+'); fcntl.lockf(f, fcntl.LOCK_EX | fcntl.LOCK_NB)"
)


@pytest.mark.parametrize(
    ("locked", "given"),
    [("session.lock", "."), ("session.lock", "region/r.0.0.mca"), ("region/r.0.0.mca", ".")],
)
def test_in_place_refuses_a_world_that_a_game_has_locked(voxjax, own_world, locked, given):
    before = files_in(own_world)
    command = [
        sys.executable,
        "-c",
        LOCK + "; print(flush=True); sys.stdin.read()",
        own_world / locked,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as game:
        game.stdout.readline()
        outcome = voxjax("relight", own_world / given, "--in-place")
    assert (outcome.status, files_in(own_world)) == (2, before)
    assert f"{locked}: a running game has locked this world" in outcome.err


def test_in_place_keeps_the_game_out_and_keeps_links_and_rights(own_world, tmp_path, relit_files):
    def progress(done, total):
        command = [sys.executable, "-c", LOCK, own_world / "session.lock"]
        assert b"BlockingIOError" in subprocess.run(command, capture_output=True).stderr

    link = own_world / "region" / "r.0.0.mca"
    link.symlink_to(link.rename(tmp_path / "elsewhere"))
    link.chmod(0o640)
    relight_world(own_world, in_place=True, progress=progress)
    assert (link.is_symlink(), link.stat().st_mode & 0o777) == (True, 0o640)
    assert files_in(own_world) == relit_files


def test_links_in_the_source_are_followed_but_not_in_circles(own_world, out, tmp_path, relit_files):
    (own_world / "region").symlink_to((own_world / "region").rename(tmp_path / "elsewhere"))
    (own_world / "datapacks" / "up").symlink_to(own_world)
    (own_world / "broken").symlink_to("nowhere")
    relight_world(own_world, out)
    assert (files_in(out), (out / "broken").is_symlink()) == (relit_files, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--out", "world"), "it is the world itself"),
        (("--out", "world/copy"), "must not lie inside one another"),
        (("--out", "."), "must not lie inside one another"),
        (("--out", "full"), "it holds files already"),
        (("--out", "full", "--restart"), "it holds files already"),
        (("--out", "full/keep"), "the destination is a folder"),
        (("--out", "absent/out"), "absent does not exist"),
        (("--out", "out", "--in-place"), "needs one of"),
        (("--out", "out", "--tile-size", 100), "a multiple of 32"),
        (("--out", "out", "--calculation", "flood"), "Minecraft's rules need seamless"),
        (("--out", "out", "--since", "May"), "since must be a date"),
        (("--out", "out", "--workers", 2, "--scheduler", "x"), "not both"),
        (("--check", "--restart"), "go with --out and --in-place"),
    ],
)
def test_a_refusal_touches_nothing(voxjax, own_world, tmp_path, arguments, message):
    (tmp_path / "full").mkdir()
    (tmp_path / "full" / "keep").write_text("mine")
    before = files_in(tmp_path)
    outcome = voxjax("relight", "world", *arguments)
    assert (outcome.status, outcome.err.count("\n"), files_in(tmp_path)) == (2, 1, before)
    assert message in outcome.err


def test_a_world_with_an_unfinished_job_in_place_is_no_destination(minecraft_world, own_world):
    interrupt_after(1, own_world, in_place=True)
    before = files_in(own_world)
    with pytest.raises(FileExistsError):
        relight_world(minecraft_world, own_world, restart=True)
    assert files_in(own_world) == before
