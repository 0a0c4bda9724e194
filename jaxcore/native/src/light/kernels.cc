// The light kernels: they check the buffers and start a calculation.

#include <cmath>

#include "light/phases.h"
#include "light/repair.h"
#include "light/seamless.h"
#include "light/short.h"
#include "light/traits.h"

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

// The table of a call's worlds. One that they share is read once, however large it is.
class Tables {
 public:
  explicit Tables(const declared::LightTable& first) : first_(first), shared_(read_table(first)) {}

  // `own` takes the table of a world that has one to itself.
  const LightTable& of(const declared::LightTable& given, LightTable& own) const {
    const bool is_shared =
        given.opacity.data == first_.opacity.data && given.emission.data == first_.emission.data &&
        given.faces.data == first_.faces.data && given.sealed.data == first_.sealed.data;
    return is_shared ? shared_ : own = read_table(given);
  }

 private:
  const declared::LightTable first_;
  const LightTable shared_;
};

// Calls `run(given, table, workers)` for each world.
template <typename Given, typename Run>
void for_each_world(const Call& call, Run&& run) {
  const Tables tables(Given::of(call).table);
  call.for_each_world([&](int64_t world, const Workers& workers) {
    const auto given = Given::of(call, world);
    LightTable own;
    run(given, tables.of(given.table, own), workers);
  });
}

Batch read_batch(const declared::SectionBatch& given, const LightTable& table) {
  check_batch(given);
  return {Sections(given.blocks), given.keys.data, given.neighbours.data, table};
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
  require(Sides(light.sides).are_whole(), "whole sections of light");
  return Sections(light);
}

// Calls `light(given, lighter)` for each world, with a lighter that writes the world's results.
template <typename Given, typename Lighter, typename Light>
void light_each_world(const Call& call, Light&& light) {
  for_each_world<Given>(call, [&](const Given& given, auto& table, const Workers& workers) {
    const Batch batch = read_batch(given.batch, table);
    const Span<int32_t> slots = given.out.slots;
    const Span<uint16_t> cells = given.out.cells;
    require(slots.size == batch.blocks.count && cells.rows(kSectionCells) >= slots.size &&
                reinterpret_cast<uintptr_t>(cells.data) % alignof(Channels) == 0,
            "aligned room for the light of each section");
    light(given, Lighter(workers, batch, slots.data, cells.data));
  });
}

void find_all_heights(const Batch& batch, Span<int32_t> stacks, Span<int32_t> heights,
                      const Workers& workers) {
  const int64_t columns = heights.rows(kColumnCells), depth = stacks.rows(columns);
  workers.for_each(columns, [&](int64_t column, int) {
    find_heights(batch, stacks.data + column * depth, depth, heights.data + column * kColumnCells);
  });
}

// Lights a grid of whole sections, which `stacks` lists by `columns` columns.
void light_whole_grid(const declared::RelightGrid& given, const LightTable& table,
                      const Workers& workers, Sides kept) {
  Batch batch = read_batch(given.batch, table);
  batch.kept = kept;
  const int64_t count = batch.blocks.count, depth = given.stacks.rows(given.columns);
  require(given.stacks.size == count && given.out.slots.size == count &&
              given.out.cells.size == count * kSectionCells &&
              reinterpret_cast<uintptr_t>(given.out.cells.data) % alignof(Channels) == 0,
          "a place in a stack, and aligned room for light, for each section");
  std::vector<int32_t> heights(given.columns * kColumnCells), columns(count);
  find_all_heights(batch, given.stacks, {heights.data(), int64_t(heights.size())}, workers);
  for (int64_t place = 0; place < count; ++place) {
    columns[std::clamp<int64_t>(given.stacks.data[place], 0, count - 1)] = place / depth;
  }
  SeamlessLighter lighter(workers, batch, given.out.slots.data, given.out.cells.data);
  lighter.reserve_own_slots(given.out.cells.data);
  lighter.light_seamlessly(
      {heights.data(), given.columns, columns.data(), Sky{given.table.sky}, false});
}

// The flood works on whole sections. A short grid has those only for as long as it is being lit.
void light_short_grid(const declared::RelightGrid& given, const LightTable& table,
                      const Workers& workers) {
  const Sections blocks(given.batch.blocks);
  const Sides sides = blocks.sides;
  require(given.out.cells.size == blocks.count * sides.cells() && blocks.capacity == blocks.count,
          "a slot of blocks and one of light for each section");
  const Scratch<Channels> scratch(2 * blocks.count);
  const int64_t size = blocks.count * kSectionCells;
  uint16_t *const ids = reinterpret_cast<uint16_t*>(scratch.items()), *const light = ids + size;
  for (int64_t slot = 0; slot < blocks.count; ++slot) {
    lengthen(blocks.cells + slot * sides.cells(), sides, ids + slot * kSectionCells);
  }
  declared::RelightGrid whole = given;
  whole.batch.blocks.cells = {ids, size}, whole.batch.blocks.sides = {kSide, kSide, kSide};
  whole.out.cells = {light, size};
  light_whole_grid(whole, table, workers, sides);
  for (int64_t slot = 0; slot < blocks.count; ++slot) {
    if (given.out.slots.data[slot] < 0) continue;
    shorten(light + slot * kSectionCells, sides, given.out.cells.data + slot * sides.cells());
  }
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
  light_each_world<declared::SeamlessLight, SeamlessLighter>(
      call, [](auto& given, auto&& lighter) { lighter.light_seamlessly(read_skyline(given)); });
}

void update_light(const Call& call) {
  constexpr int64_t kTaskWorlds = 4;
  call.workers.for_each((call.worlds + kTaskWorlds - 1) / kTaskWorlds, [&](int64_t task, int) {
    LightRepair::Queue suspects, darkened, shining;
    const int64_t end = std::min((task + 1) * kTaskWorlds, call.worlds);
    for (int64_t world = task * kTaskWorlds; world < end; ++world) {
      const auto given = declared::UpdateLight::of(call, world);
      LightRepair(given, suspects, darkened, shining).run();
    }
  });
}

void column_heights(const Call& call) {
  for_each_world<declared::ColumnHeights>(call, [](auto& given, auto& table, auto& workers) {
    find_all_heights(read_batch(given.batch, table), given.stacks, given.out.heights, workers);
  });
}

void relight_grid(const Call& call) {
  for_each_world<declared::RelightGrid>(call, [](auto& given, auto& table, auto& workers) {
    const Sides sides(given.batch.blocks.sides);
    if (sides.are_whole()) return light_whole_grid(given, table, workers, sides);
    light_short_grid(given, table, workers);
  });
}

}  // namespace voxjax
