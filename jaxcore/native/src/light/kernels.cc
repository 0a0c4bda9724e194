// The light kernels: they check the buffers and start a calculation. jaxcore/light/native.py lists
// their buffers and settings.

#include <cmath>

#include "light/phases.h"
#include "light/seamless.h"

namespace voxjax {
namespace {

using CostList = std::span<const int32_t>;

LightTable read_table(Arguments& operands, CostList leave, CostList enter) {
  const Span<uint8_t> opacity = operands;
  const Span<uint16_t> emission = operands;
  const Span<uint8_t> faces = operands;
  const Span<bool> sealed = operands;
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

Sections read_sections(Arguments& operands) {
  const Span<int32_t> slots = operands;
  const Span<uint16_t> cells = operands;
  return {slots, cells};
}

// Every kernel's operands begin with a batch and a table, and its settings with the table's costs.
Batch read_batch(Arguments& operands, std::span<const int32_t> settings) {
  require(settings.size() >= 2 * kOpacities, "two costs for each opacity");
  const CostList leave = settings.first(kOpacities),
                 enter = settings.subspan(kOpacities, kOpacities);
  const Span<int32_t> keys = operands, neighbours = operands;
  const Sections blocks = read_sections(operands);
  require(keys.rows(3) == blocks.count && neighbours.rows(kNeighbourhood) == blocks.count,
          "a key and 27 neighbours for each section");
  return {blocks, keys.data, neighbours.data, read_table(operands, leave, enter)};
}

Skyline read_skyline(Arguments& operands, const Batch& batch, int32_t sky, bool is_local) {
  const Span<int32_t> heights = operands, columns = operands;
  require(heights.size > 0 && columns.size == batch.blocks.count, "heights for each section");
  return {heights.data, heights.rows(kColumnCells), columns.data, Sky{sky}, is_local};
}

enum class Calculation : int32_t { kLocal, kGlobal, kSeamless, kWithinRim };

}  // namespace

void light_sections(const Call& call) {
  const int32_t sky = call.setting(2 * kOpacities);
  const Calculation calculation{call.setting(2 * kOpacities + 1)};
  call.for_each_world([&](int64_t world, const Workers& workers) {
    Arguments operands = call.in(world), results = call.out(world);
    const Batch batch = read_batch(operands, call.settings);
    const Span<int32_t> slots = results;
    const Span<uint16_t> cells = results;
    require(slots.size == batch.blocks.count && cells.rows(kSectionCells) >= slots.size &&
                reinterpret_cast<uintptr_t>(cells.data) % alignof(Channels) == 0,
            "aligned room for the light of each section");
    const auto read_light = [&] {
      const Sections light = read_sections(operands);
      require(light.count == batch.blocks.count, "light for each section");
      return light;
    };
    if (calculation == Calculation::kGlobal) {
      return PhaseLighter(workers, batch, slots.data, cells.data).light_globally(read_light());
    }
    const Skyline skyline = read_skyline(operands, batch, sky, calculation == Calculation::kLocal);
    if (calculation == Calculation::kLocal) {
      return PhaseLighter(workers, batch, slots.data, cells.data).light_locally(skyline);
    }
    const auto former =
        calculation == Calculation::kWithinRim ? std::optional(read_light()) : std::nullopt;
    SeamlessLighter(workers, batch, slots.data, cells.data).light_seamlessly(skyline, former);
  });
}

void column_heights(const Call& call) {
  call.for_each_world([&](int64_t world, const Workers& workers) {
    Arguments operands = call.in(world);
    const Batch batch = read_batch(operands, call.settings);
    const Span<int32_t> stacks = operands, heights = call.out(world);
    const int64_t columns = heights.rows(kColumnCells), depth = stacks.rows(columns);
    workers.for_each(columns, [&](int64_t column, int) {
      find_heights(batch, stacks.data + column * depth, depth,
                   heights.data + column * kColumnCells);
    });
  });
}

}  // namespace voxjax
