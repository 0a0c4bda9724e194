"""Random edits of a save change the cells and payloads that they set, and no others."""

import itertools
import shutil
from typing import NamedTuple

import nbtlib
import numpy as np
import pytest

from pipelines import World
from tests.builders import minecraft, schematics
from tests.builders.saves import write_regions
from tests.reference import payloads, saves
from tests.reference.payloads import AIR, Payload, entity_type, turn_cell, turn_state, typed

STATES = [
    *(AIR, "stone", "glass", "oak_log[axis=x]"),
    "oak_stairs[facing=east,half=top,shape=inner_left,waterlogged=false]",
    "chest[facing=north,type=single,waterlogged=false]",
    "chest[facing=east,type=left,waterlogged=false]",
    "barrel[facing=up,open=false]",
    "oak_sign[rotation=3,waterlogged=false]",
    "spruce_wall_sign[facing=west,waterlogged=false]",
]
TERRAIN = [*STATES, *[AIR, "cave_air", "stone", "dirt"] * 10]
VERSIONS = (2586, 3465, 4440)  # one for each form of sign
ARENA = (32, 16, 32)
EDITS = 14

# The payload of a copy of a block whose own payload lies unread in the save. Any will do.
UNSPECIFIED = Payload("unspecified", {})


class Cell(NamedTuple):
    state: str
    payload: Payload | None = None
    is_payload_read: bool = True


def cells_in(low, high):
    return itertools.product(*map(range, low, high))


def moved(cell, by):
    return tuple(int(at + step) for at, step in zip(cell, by, strict=True))


def random_payload(rng, state, version):
    """Returns the tags of a sign or a container, in the form of `version`, or None."""
    kind, number = entity_type(state), rng.integers(10**6)
    if kind is None:
        return None
    if kind != "sign":
        count = f"count: {number % 64 + 1}" if version >= 3818 else f"Count: {number % 64 + 1}b"
        text = f'{{Items: [{{Slot: {number % 27}b, id: "minecraft:apple", {count}}}]}}'
        return Payload(kind, nbtlib.parse_nbt(text))
    lines = [f"{number} {line}" for line in range(4)]
    lines = [nbtlib.String(each if version >= 4290 else f'{{"text":"{each}"}}') for each in lines]
    if version < 3439:
        return Payload(kind, {f"Text{at + 1}": line for at, line in enumerate(lines)})
    return Payload(kind, {"front_text": nbtlib.Compound(messages=nbtlib.List(lines))})


def random_payloads(rng, states, version):
    found = {cell: random_payload(rng, state, version) for cell, state in np.ndenumerate(states)}
    return {cell: payload for cell, payload in found.items() if payload}


def random_chunk(rng, x, z, version):
    states = rng.choice(TERRAIN, (16, 32, 16))
    states[:, :6], states[:, 26:] = "stone", AIR
    entries = nbtlib.List[nbtlib.Compound]()
    for cell, (kind, tags) in random_payloads(rng, states, version).items():
        position = schematics.vector(moved(cell, (16 * x, 0, 16 * z)))
        entries.append({**tags, **position, "id": nbtlib.String(f"minecraft:{kind}")})
    sections = [minecraft.section(y, states[:, 16 * y :][:, :16], version=version) for y in (0, 1)]
    key = "block_entities" if version >= 2844 else "TileEntities"
    return minecraft.chunk(x, z, sections, version, **{key: entries})


def write_save(folder, version):
    """Writes four chunks that lie in four regions, and two more beside them."""
    rng, places = np.random.default_rng(version), itertools.product((-1, 0, 1), (-1, 0))
    chunks = {place: random_chunk(rng, *place, version) for place in places}
    write_regions(minecraft, folder / "region", chunks)
    minecraft.write_dat(folder / "level.dat", f"{{Data: {{DataVersion: {version}}}}}")
    return folder


def read_chunk(blob, place):
    """Returns a chunk's cells that are not plain air, with their states in today's spelling."""
    tags, cells = saves.minecraft_tags(blob), {}
    for y in saves.sections_of(tags):
        states = saves.minecraft_states(tags, y)
        today = {s: Cell(payloads.upgrade_state(s, tags["DataVersion"])) for s in set(states.flat)}
        low = np.array([16 * place[0], 16 * y, 16 * place[1]])
        pairs = zip(cells_in(low, low + 16), map(today.get, states.flat), strict=True)
        cells.update((cell, each) for cell, each in pairs if each.state != AIR)
    for cell, payload in payloads.chunk_payloads(tags).items():
        cells[cell] = Cell(cells.get(cell, Cell(AIR)).state, payload)
    return cells


def as_read(cell):
    """A world has one kind of air, and does not list `DUMMY`."""
    if cell.state in ("cave_air", "void_air"):
        return Cell(AIR)
    return Cell(cell.state) if cell.payload and cell.payload.type == "DUMMY" else cell


class Trial:
    """A world opened from a save, beside a plain model of the cells that it has read or set.

    `known` lacks every other cell, whether it is unloaded or only reads as air.
    """

    def __init__(self, seed, save, version, low, scratch):
        self.rng, self.save, self.version = np.random.default_rng(seed), save, version
        self.low, self.high, self.scratch = np.array(low), np.add(low, ARENA), scratch
        self.blobs, self.saved = saves.minecraft_blobs(save / "region"), {}
        for place in cells_in(self.low[::2] // 16, self.high[::2] // 16):
            self.saved |= read_chunk(self.blobs[place], place)
        box = self.random_box(10, 28)
        self.world, self.known = World.open(save, box=box), self.read_from_save(*box)
        self.log = [f"open {box}"]

    def read_from_save(self, low, high):
        return {cell: as_read(self.saved.get(cell, Cell(AIR))) for cell in cells_in(low, high)}

    def random_corner(self, size):
        return tuple(self.rng.integers(self.low, self.high - size + 1).tolist())

    def random_box(self, smallest, largest):
        size = np.minimum(self.rng.integers(smallest, largest + 1, 3), ARENA)
        low = self.random_corner(size)
        return low, moved(low, size)

    def random_state(self):
        return str(self.rng.choice(STATES))

    def put(self, cell, state):
        """Sets a block in the model. It keeps a payload of its own type."""
        saved = as_read(self.saved.get(cell, Cell(AIR)))
        old = self.known.get(cell, saved._replace(is_payload_read=False))
        if not old.is_payload_read and state != AIR:  # the save's own stays, if it fits
            is_unspecified = old.payload is UNSPECIFIED
            fits = entity_type(state) == entity_type(saved.state)
            payload = UNSPECIFIED if is_unspecified else saved.payload if fits else None
            self.known[cell] = Cell(state, payload, is_payload_read=False)
            return
        fits = entity_type(state) is not None and entity_type(state) == entity_type(old.state)
        self.known[cell] = old._replace(state=state) if fits else Cell(state)

    def set_blocks(self):
        loaded = np.argwhere(self.world.loaded(self.low, self.high)) + self.low
        cells = self.rng.permutation(loaded)[:150]
        states = [self.random_state() for _ in cells]
        if states:
            self.world.set_blocks(cells, [self.world.id_of(state) for state in states])
        for cell, state in zip(cells.tolist(), states, strict=True):
            self.put(tuple(cell), state)

    def fill(self):
        box, state = self.random_box(2, 7), self.random_state()
        self.log.append(f"  {box} with {state}")
        self.world.fill(*box, state)
        for cell in cells_in(*box):
            self.put(cell, state)

    def unload(self, box=None):
        box = box or self.random_box(3, 14)
        self.log.append(f"  unload {box}")
        self.world.unload(*box)
        for cell in cells_in(*box):
            self.known.pop(cell, None)

    def dense_round_trip(self, unloads=False):
        low, high = self.random_box(8, 24)
        self.log.append(f"  {low, high}")
        ids = np.array(self.world.block_ids(low, high))
        states = {cell: self.known.get(cell, Cell(AIR)).state for cell in cells_in(low, high)}
        for index in self.rng.integers(0, ids.shape, (40, 3)).tolist():
            states[moved(index, low)] = state = self.random_state()
            ids[tuple(index)] = self.world.id_of(state)
        if unloads:
            self.unload((low, high))
        self.world.load(ids, low)
        for cell, state in states.items():
            if state != AIR or cell in self.known:
                self.put(cell, state)

    def dense_round_trip_with_unload(self):
        self.dense_round_trip(unloads=True)

    def paste(self, source, cells, size, origin=None):
        """Pastes `source`, whose `cells` are measured from the low corner of its box."""
        turns = int(self.rng.choice([0, 2] if origin else [0, 1, 2, 3]))
        mirror, air = [None, "x", "z"][self.rng.integers(3)], bool(self.rng.integers(2))
        origin = origin or self.random_corner(size[::-1] if turns % 2 else size)
        self.log.append(f"  {size} at {origin}, {turns=}, {mirror=}, {air=}")
        self.world.paste(source, origin, turns=turns, mirror=mirror, air=air)
        turned = {s: turn_state(s, turns, mirror) for s in {each.state for each in cells.values()}}
        for cell, (state, payload, is_payload_read) in cells.items():
            if air or state != AIR:
                target = moved(turn_cell(cell, size, turns, mirror), origin)
                self.known[target] = Cell(
                    turned[state], payload if is_payload_read else UNSPECIFIED, is_payload_read
                )

    def paste_cut(self, source, cells, box, origin=None):
        (low, high), back = box, np.negative(box[0]).tolist()
        cut = {moved(cell, back): cells[cell] for cell in cells_in(low, high) if cell in cells}
        self.paste(source, cut, moved(high, back), origin)

    def paste_build(self, has_payloads=True):
        states = self.rng.choice([*STATES, AIR, payloads.VOID], self.rng.integers(2, 9, 3))
        own = random_payloads(self.rng, states, self.version) if has_payloads else {}
        entries = [
            {**tags, "Id": nbtlib.String(f"minecraft:{kind}"), "Pos": nbtlib.IntArray(cell)}
            for cell, (kind, tags) in own.items()
        ]
        root = schematics.sponge(states) | {"DataVersion": nbtlib.Int(self.version)}
        root["BlockEntities"] = nbtlib.List[nbtlib.Compound](entries)
        path = self.scratch / f"build-{len(self.log)}.schem"
        path.write_bytes(schematics.file(root))
        covered = payloads.upgraded_states(payloads.read_build(path))
        cells = {cell: Cell(state, own.get(cell)) for cell, state in covered.items()}
        self.paste(World.open(path), cells, states.shape)

    def paste_bare_build(self):
        self.paste_build(has_payloads=False)

    def paste_part_of_the_save(self):
        box = self.random_box(3, 10)
        self.paste_cut(World.open(self.save, box=box), self.read_from_save(*box), box)

    def paste_exported_cut(self):
        """The cut lies around a known cell, and may hold unloaded ones."""
        middle, bounds = self.rng.choice(list(self.known)), self.world.bounds
        low, high = np.maximum(middle - 5, bounds.low), np.minimum(middle + 5, bounds.high)
        box = tuple(low.tolist()), tuple(high.tolist())
        path = self.scratch / f"cut-{len(self.log)}.schem"
        self.world.export(path, box)
        self.paste_cut(World.open(path), self.known, box)

    def paste_onto_itself(self):
        self.paste_cut(self.world, self.known, self.world.bounds, self.world.bounds.low)

    def edit_at_random(self):
        edits = [
            *(self.set_blocks, self.fill, self.unload),
            *(self.dense_round_trip, self.dense_round_trip_with_unload),
            *(self.paste_build, self.paste_bare_build, self.paste_part_of_the_save),
            *(self.paste_exported_cut, self.paste_onto_itself),
        ]
        for index in self.rng.integers(len(edits), size=EDITS):
            edit = edits[index] if self.known else self.fill
            self.log.append(edit.__name__)
            edit()

    def faults_in(self, out):
        """Yields each cell of a written save that is wrong: its place, contents and due."""
        blobs = saves.minecraft_blobs(out / "region")
        assert blobs.keys() == self.blobs.keys()
        for place, blob in blobs.items():
            known = {c: each for c, each in self.known.items() if (c[0] >> 4, c[2] >> 4) == place}
            if known or blob != self.blobs[place]:
                before, after = read_chunk(self.blobs[place], place), read_chunk(blob, place)
                for cell in before.keys() | after.keys() | known.keys():
                    old, found = before.get(cell, Cell(AIR)), after.get(cell, Cell(AIR))
                    if not is_right(found, old, known.get(cell), self.version):
                        yield cell, found, known.get(cell, old)


def is_same_payload(first, second):
    if first is None or second is None:
        return first is second
    return (first.type, typed(first.tags)) == (second.type, typed(second.tags))


def is_right(found, saved, known, version):
    """Says whether a written cell is as the user set it, or else as it was in the save."""
    if known is None or known.state == as_read(saved).state == AIR:
        return found.state == saved.state and is_same_payload(found.payload, saved.payload)
    if found.state != known.state:
        return False
    kind = entity_type(known.state)
    if kind is None or found.payload is None:
        return kind is None and found.payload is None
    if known.payload is UNSPECIFIED:
        return found.payload.type in (kind, "DUMMY")
    if known.payload is None:
        return found.payload.type in (kind, "DUMMY") and payloads.is_empty(found.payload, version)
    return is_same_payload(found.payload, known.payload)


def check_random_edits(seed, save, version, low, scratch):
    trial, before = Trial(seed, save, version, low, scratch), saves.files_in(save)
    trial.edit_at_random()
    if seed % 2:
        out = save
        trial.world.write_back(in_place=True)
    else:
        out = scratch / "out"
        trial.world.write_back(out)
        assert saves.files_in(save) == before
    faults = list(trial.faults_in(out))
    assert not faults, "\n".join(map(str, [*trial.log, f"{len(faults)} faults:", *faults[:5]]))
    assert saves.files_in(out) != before


@pytest.fixture(scope="module")
def built_saves(tmp_path_factory):
    return {version: write_save(tmp_path_factory.mktemp("save"), version) for version in VERSIONS}


@pytest.mark.parametrize("seed", range(9))
def test_a_built_save(built_saves, tmp_path, seed):
    version = VERSIONS[seed % 3]
    save = shutil.copytree(built_saves[version], tmp_path / "save")
    check_random_edits(seed, save, version, (-16, 8, -16), tmp_path)


@pytest.mark.parametrize("seed", range(9, 12))
def test_a_village(data, tmp_path, seed):
    regions = tmp_path / "save" / "region"
    regions.mkdir(parents=True)
    shutil.copyfile(data / "minecraft" / "1.16.5-village" / "r.0.-1.mca", regions / "r.0.-1.mca")
    check_random_edits(seed, regions.parent, 2586, (112, 60, -240), tmp_path)
