"""The models of the servers against the light that real servers stored."""

import itertools
import json

import nbtlib
import numpy as np
import pytest

from tests.reference.saves import minecraft_chunks, sections_of
from tests.reference.servers import near_sections, paper_light, vanilla_light

OVERWORLD = range(-4, 20)
PAPER_PLACE = (220, 200)


def inner_places(chunks_x, chunks_z):
    return itertools.product(*(range(first + 1, last) for first, last in (chunks_x, chunks_z)))


@pytest.fixture
def paper_chunks(data):
    return minecraft_chunks(
        data / "minecraft-more/26.1-paper/dimensions/minecraft/overworld/region"
    )


@pytest.mark.parametrize(
    ("region", "server"),
    [
        ("1.14.4/r.0.-1.mca", vanilla_light),
        ("1.20.6/r.0.0.mca", vanilla_light),
        ("1.17.1-starlight/r.0.0.mca", paper_light),
    ],
)
def test_loaded_light_sums_to_what_the_game_stored(data, region, server):
    expected = json.loads((data / "minecraft/expected.json").read_text())[region]
    chunks = minecraft_chunks((data / "minecraft" / region).parent)
    sections = range(expected["y"][0] // 16, expected["y"][1] // 16 + 1)
    places = inner_places(expected["chunks_x"], expected["chunks_z"])
    sums = sum(np.sum(server(chunks, place, sections, True), axis=(1, 2, 3)) for place in places)
    assert sums.tolist() == [expected["sky"]["stored_sum"], expected["block"]["stored_sum"]]


def test_chunks_saved_by_paper_are_lit_for_paper_alone(paper_chunks):
    for place in paper_chunks:
        assert vanilla_light(paper_chunks, place, OVERWORLD, True) is None
        sky, block = paper_light(paper_chunks, place, OVERWORLD, True)
        assert sky.shape == block.shape == (16, 384, 16)
        assert sky.dtype == block.dtype == np.uint8


def test_near_sections_are_those_that_paper_gave_a_state(paper_chunks):
    for place in inner_places((217, 223), (192, 209)):
        sections = sections_of(paper_chunks[place]).items()
        with_state = {y for y, section in sections if "starlight.skylight_state" in section}
        assert near_sections(paper_chunks, place) == with_state


def test_paper_ignores_arrays_without_a_state(paper_chunks):
    assert paper_light(paper_chunks, PAPER_PLACE, OVERWORLD, True)[1].any()
    for section in sections_of(paper_chunks[PAPER_PLACE]).values():
        section.pop("starlight.blocklight_state", None)
    assert not paper_light(paper_chunks, PAPER_PLACE, OVERWORLD, True)[1].any()


def test_paper_fails_on_a_section_two_beyond_the_height(paper_chunks):
    paper_chunks[PAPER_PLACE]["sections"].append(nbtlib.Compound(Y=nbtlib.Byte(21)))
    assert paper_light(paper_chunks, PAPER_PLACE, OVERWORLD, True) is None
