// The XLA entry points of the light kernels: they check the buffers and start a calculation.

#include <cmath>

#include "light/phases.h"
#include "light/seamless.h"
#include "runtime.h"

namespace voxjax {
namespace {

using Operands = Arguments<ffi::RemainingArgs>;
using CostList = ffi::Span<const int32_t>;

LightTable read_table(Operands& operands, CostList leave, CostList enter) {
  const Span<uint8_t> opacity = operands;
  const Span<uint16_t> emission = operands;
  const Span<uint8_t> faces = operands;
  const Span<bool> sealed = operands;
  const int64_t states = opacity.size, face_count = std::lround(std::sqrt(sealed.size));
  require(emission.size == states && faces.rows(kFaces) == states, "a row for each state");
  require(sealed.rows(face_count) == face_count, "a square table of sealed faces");
  require(leave.size() == kOpacities && enter.size() == kOpacities, "two costs for each opacity");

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

Sections read_sections(Operands& operands) {
  const Span<int32_t> slots = operands;
  const Span<uint16_t> cells = operands;
  return {slots, cells};
}

// Every handler's operands begin with a batch and a table.
Batch read_batch(Operands& operands, CostList leave, CostList enter) {
  const Span<int32_t> keys = operands, neighbours = operands;
  const Sections blocks = read_sections(operands);
  require(keys.rows(3) == blocks.count && neighbours.rows(kNeighbourhood) == blocks.count,
          "a key and 27 neighbours for each section");
  return {blocks, keys.data, neighbours.data, read_table(operands, leave, enter)};
}

Skyline read_skyline(Operands& operands, const Batch& batch, int32_t sky, bool is_local) {
  const Span<int32_t> heights = operands, columns = operands;
  require(heights.size > 0 && columns.size == batch.blocks.count, "heights for each section");
  return {heights.data, heights.rows(kColumnCells), columns.data, Sky{sky}, is_local};
}

enum class Calculation : int32_t { kLocal, kGlobal, kSeamless };

ffi::Error light_sections(ffi::ThreadPool pool, ffi::RemainingArgs inputs,
                          ffi::RemainingRets outputs, CostList leave, CostList enter, int32_t sky,
                          int32_t calculation) {
  return report_errors([&] {
    Operands operands(inputs);
    Arguments results(outputs);
    const Batch batch = read_batch(operands, leave, enter);
    const Span<int32_t> slots = results;
    const Span<uint16_t> cells = results;
    require(slots.size == batch.blocks.count && cells.rows(kSectionCells) >= slots.size &&
                reinterpret_cast<uintptr_t>(cells.data) % alignof(Channels) == 0,
            "aligned room for the light of each section");
    const Workers workers(pool);
    if (Calculation{calculation} == Calculation::kGlobal) {
      const Sections local = read_sections(operands);
      require(local.count == batch.blocks.count, "local light for each section");
      PhaseLighter(workers, batch, slots.data, cells.data).light_globally(local);
    } else if (Calculation{calculation} == Calculation::kLocal) {
      PhaseLighter(workers, batch, slots.data, cells.data)
          .light_locally(read_skyline(operands, batch, sky, true));
    } else {
      SeamlessLighter(workers, batch, slots.data, cells.data)
          .light_seamlessly(read_skyline(operands, batch, sky, false));
    }
  });
}

ffi::Error column_heights(ffi::ThreadPool pool, ffi::RemainingArgs inputs,
                          ffi::RemainingRets outputs, CostList leave, CostList enter) {
  return report_errors([&] {
    Operands operands(inputs);
    Arguments results(outputs);
    const Batch batch = read_batch(operands, leave, enter);
    const Span<int32_t> stacks = operands, heights = results;
    const int64_t columns = heights.rows(kColumnCells), depth = stacks.rows(columns);
    Workers(pool).for_each(columns, [&](int64_t column, int) {
      find_heights(batch, stacks.data + column * depth, depth,
                   heights.data + column * kColumnCells);
    });
  });
}

}  // namespace

VOXJAX_EXPORT XLA_FFI_Error* voxjax_light_sections(XLA_FFI_CallFrame*);
VOXJAX_EXPORT XLA_FFI_Error* voxjax_column_heights(XLA_FFI_CallFrame*);

// clang-format off
XLA_FFI_DEFINE_HANDLER_SYMBOL(voxjax_light_sections, light_sections, ffi::Ffi::Bind()
    .Ctx<ffi::ThreadPool>().RemainingArgs().RemainingRets()
    .Attr<CostList>("leave").Attr<CostList>("enter")
    .Attr<int32_t>("sky").Attr<int32_t>("calculation"));

XLA_FFI_DEFINE_HANDLER_SYMBOL(voxjax_column_heights, column_heights, ffi::Ffi::Bind()
    .Ctx<ffi::ThreadPool>().RemainingArgs().RemainingRets()
    .Attr<CostList>("leave").Attr<CostList>("enter"));
// clang-format on

}  // namespace voxjax
