// Reads the finished chunks of an overworld with prismarine-provider-anvil, for cross_check.py.
//
// node scripts/cross_check.js REGION_FOLDER GAME_VERSION
//
// For each chunk it prints a line of JSON (`low`, `high`, `names`) and then three arrays in
// [x, y, z] order: indices into `names` (uint16), sky light (uint8) and block light (uint8).

const { once } = require('events')
const fs = require('fs')
const os = require('os')
const path = require('path')
const minecraftData = require('minecraft-data')
const provider = require('prismarine-provider-anvil')

const REGION_NAME = /^r\.(-?\d+)\.(-?\d+)\.mca$/
const AIR = new Set(['air', 'cave_air', 'void_air'])
// prismarine takes every chunk to have this height.
const LOWEST = -4
const HIGHEST = 19
const HEIGHT = 16 * (HIGHEST - LOWEST + 1)

// prismarine opens regions for writing and pads them, so it only ever sees a copy.
async function readRegion (file, regionX, regionZ, version) {
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'cross-check-'))
  const anvil = new (provider.Anvil(version))(scratch)
  const { nbtChunkToPrismarineChunk } = provider.chunk(version)
  const chunks = []
  try {
    fs.writeFileSync(path.join(scratch, path.basename(file)), fs.readFileSync(file))
    for (let slot = 0; slot < 1024; slot++) {
      const [x, z] = [32 * regionX + (slot & 31), 32 * regionZ + (slot >> 5)]
      const tags = await anvil.loadRaw(x, z)
      if (tags && isFinished(tags)) {
        fillLightOnlySections(tags)
        chunks.push({ x, z, column: nbtChunkToPrismarineChunk(tags) })
      }
    }
  } finally {
    await anvil.close()
    fs.rmSync(scratch, { recursive: true })
  }
  return chunks
}

async function readFolder (folder, version) {
  const chunks = []
  for (const name of fs.readdirSync(folder).sort()) {
    const match = REGION_NAME.exec(name)
    const file = path.join(folder, name)
    if (match && fs.statSync(file).size > 0) {
      chunks.push(...(await readRegion(file, Number(match[1]), Number(match[2]), version)))
    }
  }
  return chunks
}

function isFinished (tags) {
  const level = tags.value.Level?.value ?? tags.value
  return ['full', 'minecraft:full'].includes(level.Status?.value)
}

// prismarine crashes on a section without palettes. The two just beyond the height may lack them,
// so they get air, and their light is still read. Any other such section remains an error.
function fillLightOnlySections (tags) {
  const air = { Name: { type: 'string', value: 'minecraft:air' } }
  for (const section of tags.value.sections.value.value) {
    if ([LOWEST - 1, HIGHEST + 1].includes(section.Y.value)) {
      section.block_states ??= paletteOf('compound', air)
      section.biomes ??= paletteOf('string', 'minecraft:plains')
    }
  }
}

function paletteOf (type, entry) {
  return { type: 'compound', value: { palette: { type: 'list', value: { type, value: [entry] } } } }
}

function nameAt (column, position, game) {
  return game.blocksByStateId[column.getBlockStateId(position)].name
}

function holdsBlock (column, sectionY, game) {
  for (let cell = 0; cell < 4096; cell++) {
    const position = { x: cell & 15, y: 16 * sectionY + (cell >> 8), z: (cell >> 4) & 15 }
    if (!AIR.has(nameAt(column, position, game))) return true
  }
  return false
}

function occupiedSections (column, game) {
  return range(LOWEST, HIGHEST).filter(y => holdsBlock(column, y, game))
}

function nearSections (occupied, x, z) {
  const around = range(-1, 1).flatMap(dx => range(-1, 1).map(dz => `${x + dx},${z + dz}`))
  const heights = around.flatMap(place => occupied.get(place) ?? [])
  return new Set(heights.flatMap(y => [y - 1, y, y + 1]))
}

// prismarine takes every absent sky array for dark. To the game it is 15 above the highest stored
// one, else dark in a near section, and else a repeat of the lowest layer of the section above.
function skyReader (column, near) {
  const isStored = y => column.skyLightSections[y - LOWEST + 1] !== null
  const top = Math.max(...range(LOWEST - 1, HIGHEST + 1).filter(isStored))
  return function skyAt (position) {
    const sectionY = position.y >> 4
    if (sectionY > top) return 15
    if (isStored(sectionY) || near.has(sectionY)) return column.getSkyLight(position)
    return skyAt({ ...position, y: 16 * (sectionY + 1) })
  }
}

function encodeChunk ({ x, z, column }, near, game) {
  const count = 16 * HEIGHT * 16
  const [ids, sky, block] = [new Uint16Array(count), new Uint8Array(count), new Uint8Array(count)]
  const skyAt = skyReader(column, near)
  const idOf = new Map()
  for (let cell = 0; cell < count; cell++) {
    const row = cell >> 4
    const position = { x: Math.floor(row / HEIGHT), y: 16 * LOWEST + (row % HEIGHT), z: cell & 15 }
    const name = nameAt(column, position, game)
    if (!idOf.has(name)) idOf.set(name, idOf.size)
    ids[cell] = idOf.get(name)
    sky[cell] = skyAt(position)
    block[cell] = column.getBlockLight(position)
  }
  const low = [16 * x, 16 * LOWEST, 16 * z]
  const high = [low[0] + 16, low[1] + HEIGHT, low[2] + 16]
  const header = JSON.stringify({ low, high, names: [...idOf.keys()] })
  return Buffer.concat([Buffer.from(`${header}\n`), Buffer.from(ids.buffer), sky, block])
}

function range (first, last) {
  return Array.from({ length: last - first + 1 }, (_, step) => first + step)
}

async function main (folder, version) {
  const game = minecraftData(version)
  if (!game) throw new Error(`minecraft-data does not know the game version ${version}`)
  // Its older reader reverses each eight bytes of light, and drops that of sections without blocks.
  if (game.isOlderThan('1.18')) throw new Error('prismarine misreads light from before 1.18')
  const chunks = await readFolder(folder, version)
  const occupied = new Map(
    chunks.map(({ x, z, column }) => [`${x},${z}`, occupiedSections(column, game)])
  )
  for (const chunk of chunks) {
    const record = encodeChunk(chunk, nearSections(occupied, chunk.x, chunk.z), game)
    if (!process.stdout.write(record)) await once(process.stdout, 'drain')
  }
}

main(...process.argv.slice(2)).catch(error => {
  console.error(error)
  process.exitCode = 2
})
