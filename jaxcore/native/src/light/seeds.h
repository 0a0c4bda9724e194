// Where light starts: at lamps, and under the open sky.
#pragma once

#include "light/batch.h"

namespace voxjax {

struct Skyline {
  const int32_t* heights;  // [column, x, z]
  int64_t column_count;    // at least 1
  const int32_t* columns;  // per section
  Sky sky;
  bool whole_columns_if_empty;  // the Hytale server's rule for sections without a block
};

// Writes the y of the highest cell that shades the sky, for a stack of sections listed top first.
inline void find_heights(const Batch& batch, const int32_t* stack, int64_t size, int32_t* heights) {
  std::fill_n(heights, kColumnCells, kNoHeight);
  std::array<Row, kSide> unshaded, under_shape{};
  unshaded.fill(kFullRow >> (kSide - batch.kept.z));
  std::array<uint16_t, kColumnCells> shape_above;
  int64_t floor_above = 0;
  for (const int32_t* section = stack; section < stack + size; ++section) {
    if (*section < 0 || *section >= batch.blocks.count) continue;
    const RowReader blocks(batch.blocks, *section);
    const int64_t floor = batch.floor_of(*section);
    if (std::exchange(floor_above, floor) != floor + kSide) under_shape.fill(0);
    const bool is_air = batch.blocks.slots[*section] == ~0;
    for (int x = 0; x < batch.kept.x; ++x) {
      for (int y = batch.kept.y - 1; y >= 0 && unshaded[x] && (!is_air || under_shape[x]); --y) {
        const uint16_t* row = blocks.row(x, y);
        __builtin_prefetch(
            blocks.row(std::min(x + 1, kSide - 1), y));  // a processor expects no descent
        const Row covered = std::exchange(under_shape[x], 0);
        Row shading = 0;
        for_each_bit(unshaded[x] & covered, [&](int z) {
          const Material &above = batch.table[shape_above[x * kSide + z]],
                         &own = batch.table[row[z]];
          shading |= Row{own.loaded && batch.table.seals(above, kBottomFace, own)} << z;
        });
        for (Row rest = unshaded[x] & ~cells_equal(row, 0); rest;) {  // a kind of block at a time
          const uint16_t id = row[std::countr_zero(rest)];
          const Material& material = batch.table[id];
          const Row alike = rest & cells_equal(row, id);
          rest &= ~alike;
          if (!material.loaded) continue;
          if (material.opacity != kTransparent) {
            shading |= alike;
          } else if (material.shaped) {
            if (batch.table.seals(batch.table[0], kBottomFace, material)) shading |= alike;
            under_shape[x] |= alike;
            for_each_bit(alike, [&](int z) { shape_above[x * kSide + z] = id; });
          }
        }
        for_each_bit(shading, [&](int z) { heights[x * kSide + z] = int32_t(floor + y); });
        unshaded[x] &= ~shading;
      }
    }
  }
}

inline void seed_lamps(const LightTable& table, int channel, SectionState& state, SlotPool& pool,
                       Workspace& workspace) {
  if (!level_in(workspace.contents.glow, channel)) return;
  Levels& levels = state.light.open(channel, pool);
  for (const Lamps& lamps : workspace.contents.lamps) {
    const Material& material = table[lamps.id];
    const int level = level_in(material.emission, channel);
    workspace.flood.raise(levels, lamps.x, lamps.y, lamps.cells, level, material.leave);
  }
}

// Whether a section holds no block and no fluid.
inline bool is_empty(const Batch& batch, int64_t section) {
  const auto is_nothing = [&](uint16_t id) { return id == 0 || !batch.table[id].loaded; };
  if (batch.blocks.is_uniform(section)) return is_nothing(batch.blocks.uniform_value(section));
  const uint16_t* ids = batch.blocks.dense(section);
  return std::all_of(ids, ids + kSectionCells, is_nothing);
}

// Per column of a section, the lowest y in it that sees the sky; `kSide` if none does.
inline std::array<int8_t, kColumnCells> find_sky_starts(const Skyline& skyline, int64_t section,
                                                        int64_t floor, bool whole_columns) {
  const int64_t column = std::clamp<int64_t>(skyline.columns[section], 0, skyline.column_count - 1);
  const int32_t* heights = skyline.heights + column * kColumnCells;
  const int32_t base = static_cast<int32_t>(floor) - (skyline.sky == Sky::kAboveTopBlock);
  std::array<int8_t, kColumnCells> starts;
  for (int cell = 0; cell < kColumnCells; ++cell) {
    const int32_t start = heights[cell] - base;
    starts[cell] =
        whole_columns ? (heights[cell] < floor ? 0 : kSide) : std::clamp(start, 0, kSide);
  }
  return starts;
}

inline void seed_sky(const Batch& batch, const Skyline& skyline, int64_t section,
                     SectionState& state, SlotPool& pool, Workspace& workspace) {
  if (skyline.sky == Sky::kNone) return;
  const Contents& contents = workspace.contents;
  const bool whole_columns = skyline.whole_columns_if_empty && is_empty(batch, section);
  const auto starts = find_sky_starts(skyline, section, batch.floor_of(section), whole_columns);
  int8_t lowest = kSide, highest = 0;
  for (const int8_t start : starts) {
    lowest = std::min(lowest, start);
    highest = std::max(highest, start);
  }
  if (lowest == kSide) return;
  if (highest == 0 && contents.whole) {
    state.light.set_uniform(kFullLevel << 4 * kSkyChannel);
    return;
  }
  Levels& levels = state.light.open(kSkyChannel, pool);
  for (int y = lowest; y < kSide; ++y) {
    Layer sunlit = contents.whole ? Layer::filled(kFullRow) : contents.loaded[y];
    for (int x = 0; x < kSide && y < highest; ++x)
      sunlit[x] &= cells_at_most(&starts[x * kSide], y);
    assign<kFullLevel>(levels.layers[y], sunlit);
    workspace.flood.offer(state.medium, y, sunlit, kFullLevel);
  }
}

}  // namespace voxjax
