// The XLA entry points of the light kernels: they check the buffers and start a calculation.

#include "light/calculations.h"
#include "runtime.h"

namespace voxjax {
namespace {

using S32 = ffi::Buffer<ffi::S32>;
using U8 = ffi::Buffer<ffi::U8>;
using U16 = ffi::Buffer<ffi::U16>;
using Pred = ffi::Buffer<ffi::PRED>;
using CostList = ffi::Span<const int32_t>;

// Every handler takes these operands first, and its own after them.
enum Operand { kKeys, kNeighbours, kSlots, kIds, kOpacity, kEmission, kFaceIds, kSealed, kOwn };

template <typename Buffer>
Buffer operand(ffi::RemainingArgs operands, int place) {
  const auto buffer = operands.get<Buffer>(place);
  require(buffer.has_value(), "operands of the documented number and types");
  return buffer.value();
}

LightTable read_table(ffi::RemainingArgs operands, CostList leave, CostList enter) {
  const auto opacity = operand<U8>(operands, kOpacity), faces = operand<U8>(operands, kFaceIds);
  const auto emission = operand<U16>(operands, kEmission);
  const auto sealed = operand<Pred>(operands, kSealed);
  const int64_t states = count_rows(opacity, 1);
  require(count_rows(emission, 1) == states && count_rows(faces, kFaces) == states,
          "a table with a row for each state");
  const auto face_counts = sealed.dimensions();
  require(face_counts.size() == 2 && face_counts[0] == face_counts[1] && face_counts[0] > 0 &&
              face_counts[0] <= 256,
          "a square table of sealed faces");
  require(leave.size() == kOpacities && enter.size() == kOpacities, "two costs for each opacity");

  LightTable table;
  table.sealed = sealed.typed_data();
  table.face_count = face_counts[0];
  table.materials.resize(std::min<int64_t>(states, kUnloaded) + 1);
  for (size_t id = 0; id + 1 < table.materials.size(); ++id) {
    const int kind = opacity.typed_data()[id];
    if (kind >= kOpacities) continue;
    require(leave[kind] > 0 && enter[kind] >= 0, "costs that dim the light with every step");
    Material& material = table.materials[id];
    material.loaded = true;
    material.shades = kind != kTransparent;
    material.emission = emission.typed_data()[id] & 0xFFF;
    material.leave = std::min(leave[kind], kImpassable);
    material.enter = std::min(enter[kind], kImpassable);
    material.leave_place = table.leave_costs.place_of(material.leave);
    material.enter_place = table.enter_costs.place_of(material.enter);
    for (int face = 0; face < kFaces; ++face) {
      material.faces[face] =
          std::min<int>(faces.typed_data()[id * kFaces + face], table.face_count - 1);
      material.shaped |= material.faces[face] != 0;
    }
    table.grey &= material.emission == (material.emission & 15) * 0x111;
  }
  return table;
}

Batch read_batch(ffi::RemainingArgs operands, CostList leave, CostList enter) {
  const auto keys = operand<S32>(operands, kKeys), neighbours = operand<S32>(operands, kNeighbours);
  const Sections blocks = view_sections(operand<S32>(operands, kSlots), operand<U16>(operands, kIds));
  require(count_rows(keys, 3) == blocks.count &&
              count_rows(neighbours, kNeighbourhood) == blocks.count,
          "a key and 27 neighbours for each section");
  return {blocks, keys.typed_data(), neighbours.typed_data(), read_table(operands, leave, enter)};
}

Skyline read_skyline(ffi::RemainingArgs operands, const Batch& batch, int32_t sky, bool is_local) {
  const auto heights = operand<S32>(operands, kOwn), columns = operand<S32>(operands, kOwn + 1);
  const int64_t column_count = count_rows(heights, kColumnCells);
  require(column_count > 0 && count_rows(columns, 1) == batch.blocks.count,
          "a column of heights for each section");
  return {heights.typed_data(), column_count, columns.typed_data(), Sky{sky}, is_local};
}

enum class Calculation : int32_t { kLocal, kGlobal, kSeamless };

ffi::Error light_sections(ffi::ThreadPool pool, ffi::RemainingArgs operands, ffi::Result<S32> slots,
                          ffi::Result<U16> cells, CostList leave, CostList enter, int32_t sky,
                          int32_t calculation) {
  return report_errors([&] {
    const Batch batch = read_batch(operands, leave, enter);
    const int64_t count = batch.blocks.count;
    require(count_rows(*slots, 1) == count && count_rows(*cells, kSectionCells) >= count &&
                reinterpret_cast<uintptr_t>(cells->typed_data()) % alignof(Channels) == 0,
            "aligned room for the light of each section");
    prefer_huge_pages(cells->typed_data(), cells->size_bytes());
    Lighter lighter(Workers(pool), batch, slots->typed_data(), cells->typed_data());
    if (Calculation{calculation} == Calculation::kGlobal) {
      const Sections local =
          view_sections(operand<S32>(operands, kOwn), operand<U16>(operands, kOwn + 1));
      require(local.count == count, "local light for each section");
      lighter.light_globally(local);
    } else if (Calculation{calculation} == Calculation::kLocal) {
      lighter.light_locally(read_skyline(operands, batch, sky, true));
    } else {
      lighter.light_seamlessly(read_skyline(operands, batch, sky, false));
    }
  });
}

ffi::Error column_heights(ffi::ThreadPool pool, ffi::RemainingArgs operands,
                          ffi::Result<S32> heights, CostList leave, CostList enter) {
  return report_errors([&] {
    const Batch batch = read_batch(operands, leave, enter);
    const auto stacks = operand<S32>(operands, kOwn);
    const int64_t columns = count_rows(*heights, kColumnCells);
    require(stacks.dimensions().size() == 2 && stacks.dimensions()[0] == columns,
            "a stack of sections for each column");
    const int64_t depth = stacks.dimensions()[1];
    Workers(pool).for_each(columns, [&](int64_t column, int) {
      find_heights(batch, stacks.typed_data() + column * depth, depth,
                   heights->typed_data() + column * kColumnCells);
    });
  });
}

}  // namespace

VOXJAX_EXPORT XLA_FFI_Error* voxjax_light_sections(XLA_FFI_CallFrame*);
VOXJAX_EXPORT XLA_FFI_Error* voxjax_column_heights(XLA_FFI_CallFrame*);

// clang-format off
XLA_FFI_DEFINE_HANDLER_SYMBOL(voxjax_light_sections, light_sections, ffi::Ffi::Bind()
    .Ctx<ffi::ThreadPool>().RemainingArgs().Ret<S32>().Ret<U16>()
    .Attr<CostList>("leave").Attr<CostList>("enter")
    .Attr<int32_t>("sky").Attr<int32_t>("calculation"));

XLA_FFI_DEFINE_HANDLER_SYMBOL(voxjax_column_heights, column_heights, ffi::Ffi::Bind()
    .Ctx<ffi::ThreadPool>().RemainingArgs().Ret<S32>()
    .Attr<CostList>("leave").Attr<CostList>("enter"));
// clang-format on

}  // namespace voxjax
