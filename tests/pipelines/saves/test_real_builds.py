"""Real builds with items and signs, pasted turned into real saves and read back with nbtlib."""

import functools
import itertools
import warnings
from typing import NamedTuple

import numpy as np
import pytest

from pipelines import LossWarning, World
from tests.builders import minecraft
from tests.reference import payloads, saves
from tests.reference.payloads import summary, turn_cell, turn_state, typed

pytestmark = pytest.mark.filterwarnings("ignore::pipelines.UnknownBlocksWarning")

SPINNY, BREWER, DIVIDER = "spinny.litematic", "brewer.litematic", "divider.schem"
FLOOR = 70


class Site(NamedTuple):
    """A row of `length` finished chunks along z, which all have one DataVersion."""

    folder: str
    version: int
    chunk: tuple
    length: int = 6

    @property
    def origin(self):
        """Lies across a border between chunks, as far as the longest build allows."""
        return 16 * self.chunk[0] + 1, FLOOR, 16 * self.chunk[1] + 6

    @property
    def box(self):
        x, z = self.chunk
        return (16 * x, 64, 16 * z), (16 * x + 16, 112, 16 * (z + self.length))


SITES = {
    "1.14.4": Site("minecraft/1.14.4", 1976, (4, -13)),
    "1.16.5": Site("minecraft/1.16.5-village", 2586, (0, -15)),
    "1.17.1": Site("minecraft/1.17.1-starlight", 2730, (0, 0)),
    "1.18": Site("minecraft/1.18-ocean", 2855, (32, 12)),
    "1.18.2": Site("minecraft-more/1.18.2-modded", 2975, (-128, 128)),
    "1.19.4": Site("minecraft/1.19.4", 3337, (0, 0)),
    "1.20.6": Site("minecraft/1.20.6", 3839, (0, 0), length=4),
    "1.21.1": Site("minecraft/1.21.1", 3955, (0, 0), length=4),
    "1.21.4": Site("minecraft-more/26.1-end", 4189, (0, -15)),
    "1.21.11": Site("minecraft/1.21.11-unlit", 4671, (-4, -7)),
    "26.1-end": Site("minecraft-more/26.1-end", 4790, (3, -3), length=3),
    "26.1-paper": Site("minecraft-more/26.1-paper", 4790, (214, 198)),
}

# The builds are of DataVersion 2730 (spinny), 3465 (brewer) and 4440 (divider). These pairs are
# refused even with `allow_loss`, for blocks that the game lacks. The error names one of them.
TOO_NEW = {
    (SPINNY, "1.14.4"): "target",
    (BREWER, "1.14.4"): "target|lodestone|blackstone|warped_button|pearlescent_froglight",
    (BREWER, "1.16.5"): "pearlescent_froglight",
    (BREWER, "1.17.1"): "pearlescent_froglight",
    (BREWER, "1.18"): "pearlescent_froglight",
    (BREWER, "1.18.2"): "pearlescent_froglight",
    (DIVIDER, "1.14.4"): "target",
}
# These are refused for an upgrade step that lies between the versions and is not translated.
LOSSES = {
    (BREWER, "1.19.4"): "signs would go down through 3439",
    **{
        (BREWER, site): "potions, books and named items would go up through 3818"
        for site in ("1.20.6", "1.21.1", "1.21.4", "1.21.11", "26.1-end", "26.1-paper")
    },
    **{
        (DIVIDER, site): "stacks would go down through 3818, and text through 4290"
        for site in ("1.16.5", "1.17.1", "1.18", "1.18.2", "1.19.4")
    },
    **{
        (DIVIDER, site): "text would go down through 4290"
        for site in ("1.20.6", "1.21.1", "1.21.4")
    },
    **{
        (DIVIDER, site): "the components of barrels and hoppers would go up through 4649"
        for site in ("1.21.11", "26.1-end", "26.1-paper")
    },
}
ARRIVALS = [
    pair
    for pair in itertools.product((SPINNY, BREWER, DIVIDER), SITES)
    if pair not in TOO_NEW | LOSSES
]


def build_path(data, name):
    return data / "minecraft-more" / "builds" / name


def paste_turned(build, save, site):
    """A turn lays the build's x along z. A build that is longer than the site is cut short."""
    world = World.open(save, box=site.box)
    part = World.open(build, box=((0, 0, 0), (16 * site.length - 6, 40, 16)))
    world.paste(part, site.origin, turns=1)
    return world


def read_site(save, site):
    """Returns a function from a cell to its state, and the payloads of the site's chunks."""
    blobs = saves.minecraft_blobs(next(save.rglob("r.*.mca")).parent)
    x, first = site.chunk
    chunks = {z: saves.minecraft_tags(blobs[x, z]) for z in range(first, first + site.length)}
    assert {tags["DataVersion"] for tags in chunks.values()} == {site.version}
    section = functools.cache(lambda y, z: saves.minecraft_states(chunks[z], y))

    def state_at(x, y, z):
        state = section(y // 16, z // 16)[x % 16, y % 16, z % 16]
        return payloads.upgrade_state(state, site.version).replace("cave_air", "air")

    found = [payloads.chunk_payloads(tags) for tags in chunks.values()]
    return state_at, {cell: payload for each in found for cell, payload in each.items()}


def arrived_payloads(build, save, site):
    """Checks every block of a pasted build, and returns (sent, arrived) pairs of payloads."""
    state_at, found = read_site(save, site)
    turned, pairs = functools.cache(turn_state), []
    for cell, state in payloads.upgraded_states(build).items():
        target = tuple(np.add(turn_cell(cell, build.size, turns=1), site.origin).tolist())
        assert state_at(*target) == turned(state, turns=1), target
        assert (target in found) == (cell in build.payloads), target
        if target in found:
            pairs.append((build.payloads[cell], found[target]))
    return pairs


def assert_in_form(payload, version):
    """Checks for what `summary` overlooks: tags of the wrong type, or of another version."""
    key, suffix = ("count", "") if version >= 3818 else ("Count", "b")
    for stack in payloads.stacks_of(payload):
        assert stack[key].snbt() == f"{int(stack[key])}{suffix}"
        assert not stack.keys() & ({"Count", "tag"} if version >= 3818 else {"count"})
    if payload.type == "sign":
        sides = {"front_text", "back_text", "is_waxed"}
        lines = {"Text1", "Text2", "Text3", "Text4"}
        assert payload.tags.keys() & (sides | lines) == (sides if version >= 3439 else lines)


def assert_arrived(sent, arrived, build, site):
    if arrived.type == "DUMMY":
        assert payloads.is_empty(sent, build.version)
        return
    assert arrived.type == sent.type
    assert summary(arrived, site.version) == summary(sent, build.version)
    assert_in_form(arrived, site.version)
    if sent.type == "comparator":
        assert typed(arrived.tags)["OutputSignal"] == typed(sent.tags)["OutputSignal"]


@pytest.mark.parametrize(("name", "site"), ARRIVALS)
def test_a_build_arrives_with_its_items_and_signs(data, tmp_path, name, site):
    path, site = build_path(data, name), SITES[site]
    paste_turned(path, data / site.folder, site).write_back(tmp_path / "out", allow_unknown=True)
    build = payloads.read_build(path)
    pairs = arrived_payloads(build, tmp_path / "out", site)
    assert len(pairs) == len(build.payloads)
    for sent, arrived in pairs:
        assert_arrived(sent, arrived, build, site)


@pytest.mark.parametrize(("name", "version"), [(BREWER, 3463), (DIVIDER, 4440), (DIVIDER, 4554)])
def test_payloads_are_copied_whole_where_no_step_lies_between(data, tmp_path, name, version):
    """No real save is close enough in version to these two builds."""
    path, site, save = build_path(data, name), Site("", version, (0, 0)), tmp_path / "save"
    sections = [minecraft.section(y, "stone" if y < 5 else "air") for y in range(-4, 20)]
    chunks = {(0, z): minecraft.chunk(0, z, sections, version) for z in range(site.length)}
    minecraft.write_region(save / "region", chunks)
    paste_turned(path, save, site).write_back(in_place=True)
    build = payloads.read_build(path)
    pairs = arrived_payloads(build, save, site)
    assert len(pairs) == len(build.payloads)
    for sent, arrived in pairs:
        assert (arrived.type, typed(arrived.tags)) == (sent.type, typed(sent.tags))


@pytest.mark.parametrize(("name", "site"), TOO_NEW)
def test_blocks_that_are_too_new_are_refused(data, tmp_path, name, site):
    world = paste_turned(build_path(data, name), data / SITES[site].folder, SITES[site])
    with warnings.catch_warnings(), pytest.raises(ValueError, match=TOO_NEW[name, site]):
        warnings.simplefilter("ignore", LossWarning)
        world.write_back(tmp_path / "out", allow_unknown=True, allow_loss=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("name", "site"), LOSSES)
def test_payloads_that_cannot_cross_are_refused(data, tmp_path, name, site):
    world = paste_turned(build_path(data, name), data / SITES[site].folder, SITES[site])
    with pytest.raises(ValueError, match="allow_loss=True"):
        world.write_back(tmp_path / "out", allow_unknown=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "site", "losses"), [(BREWER, "1.21.1", 39), (DIVIDER, "26.1-paper", 136)]
)
def test_an_allowed_loss_takes_only_what_cannot_cross(data, tmp_path, name, site, losses):
    path, site = build_path(data, name), SITES[site]
    world = paste_turned(path, data / site.folder, site)
    with pytest.warns(LossWarning):
        world.write_back(tmp_path / "out", allow_unknown=True, allow_loss=True)
    build, lost = payloads.read_build(path), []
    for sent, arrived in arrived_payloads(build, tmp_path / "out", site):
        if sent.tags.get("components") or not all(map(payloads.is_plain, payloads.stacks_of(sent))):
            lost.append(arrived.type)
        else:
            assert_arrived(sent, arrived, build, site)
    assert lost == ["DUMMY"] * losses
