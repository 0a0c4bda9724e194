// The light kernels: they check the buffers and start a calculation.

#include <cmath>

#include "light/phases.h"
#include "light/seamless.h"

namespace voxjax {
namespace {

LightTable read_table(const declared::LightTable& given) {
  const Span<uint8_t> opacity = given.opacity, faces = given.faces;
  const Span<uint16_t> emission = given.emission;
  const Span<bool> sealed = given.sealed;
  const std::array<int32_t, kOpacities> leave = given.leave, enter = given.enter;
  const int64_t states = opacity.size, face_count = std::lround(std::sqrt(sealed.size));
  require(emission.size == states && faces.rows(kFaces) == states, "a row for each state");
  require(sealed.rows(face_count) == face_count, "a square table of sealed faces");

  LightTable table;
  for (int kind = 0; kind < kOpacities; ++kind) {
    require(leave[kind] > 0 && enter[kind] >= 0, "costs that dim the light with every step");
    table.leave[kind] = std::min(leave[kind], kImpassable);
    table.enter[kind] = std::min(enter[kind], kImpassable);
    table.leave_costs.add(kind, leave[kind]);
    table.enter_costs.add(kind, enter[kind]);
  }
  table.sealed = sealed.data;
  table.face_count = face_count;
  table.materials.resize(std::min<int64_t>(states, kUnloaded) + 1);
  for (size_t id = 0; id + 1 < table.materials.size(); ++id) {
    const int kind = opacity.data[id];
    if (kind >= kOpacities) continue;
    Material& material = table.materials[id];
    material.loaded = true;
    material.opacity = kind;
    material.emission = emission.data[id] & 0xFFF;
    material.leave = table.leave[kind];
    material.enter = table.enter[kind];
    for (int face = 0; face < kFaces; ++face) {
      material.faces[face] = std::min<int>(faces.data[id * kFaces + face], table.face_count - 1);
      material.shaped |= material.faces[face] != 0;
    }
    table.grey &= material.emission == (material.emission & 15) * 0x111;
    if (material.emission || material.shaped) continue;
    if (kind == kSolid) insert(table.plain_solid, id);
    if (kind == kTransparent) insert(table.plain_transparent, id);
  }
  return table;
}

Batch read_batch(const declared::SectionBatch& given, const declared::LightTable& table) {
  const Sections blocks(given.blocks);
  require(
      given.keys.rows(3) == blocks.count && given.neighbours.rows(kNeighbourhood) == blocks.count,
      "a key and 27 neighbours for each section");
  return {blocks, given.keys.data, given.neighbours.data, read_table(table)};
}

template <typename Given>
Skyline read_skyline(const Given& given, bool is_local = false) {
  const Span<int32_t> heights = given.skyline.heights, columns = given.skyline.columns;
  require(heights.size > 0 && columns.size == given.batch.blocks.slots.size,
          "heights for each section");
  return {heights.data, heights.rows(kColumnCells), columns.data, Sky{given.table.sky}, is_local};
}

Sections read_light(const declared::Sections& light, const declared::SectionBatch& batch) {
  require(light.slots.size == batch.blocks.slots.size, "light for each section");
  return Sections(light);
}

// Calls `light(given, lighter)` for each world, with a lighter that writes the world's results.
template <typename Given, typename Lighter, typename Light>
void light_each_world(const Call& call, Light&& light) {
  call.for_each_world([&](int64_t world, const Workers& workers) {
    const auto given = Given::of(call, world);
    const Batch batch = read_batch(given.batch, given.table);
    const Span<int32_t> slots = given.out.slots;
    const Span<uint16_t> cells = given.out.cells;
    require(slots.size == batch.blocks.count && cells.rows(kSectionCells) >= slots.size &&
                reinterpret_cast<uintptr_t>(cells.data) % alignof(Channels) == 0,
            "aligned room for the light of each section");
    light(given, Lighter(workers, batch, slots.data, cells.data));
  });
}

}  // namespace

void local_light(const Call& call) {
  light_each_world<declared::LocalLight, PhaseLighter>(call, [](auto& given, auto&& lighter) {
    lighter.light_locally(read_skyline(given, /*is_local=*/true));
  });
}

void global_light(const Call& call) {
  light_each_world<declared::GlobalLight, PhaseLighter>(call, [](auto& given, auto&& lighter) {
    lighter.light_globally(read_light(given.local, given.batch));
  });
}

void seamless_light(const Call& call) {
  light_each_world<declared::SeamlessLight, SeamlessLighter>(call, [](auto& given, auto&& lighter) {
    lighter.light_seamlessly(read_skyline(given), std::nullopt);
  });
}

void light_within_rim(const Call& call) {
  using Given = declared::LightWithinRim;
  light_each_world<Given, SeamlessLighter>(call, [](auto& given, auto&& lighter) {
    lighter.light_seamlessly(read_skyline(given), read_light(given.former, given.batch));
  });
}

void column_heights(const Call& call) {
  call.for_each_world([&](int64_t world, const Workers& workers) {
    const auto given = declared::ColumnHeights::of(call, world);
    const Batch batch = read_batch(given.batch, given.table);
    const Span<int32_t> stacks = given.stacks, heights = given.out.heights;
    const int64_t columns = heights.rows(kColumnCells), depth = stacks.rows(columns);
    workers.for_each(columns, [&](int64_t column, int) {
      find_heights(batch, stacks.data + column * depth, depth,
                   heights.data + column * kColumnCells);
    });
  });
}

}  // namespace voxjax
