// Reads a section's block ids into the bit planes that the flood works on.
#pragma once

#include <memory>
#include <vector>

#include "light/rows.h"
#include "light/table.h"

namespace voxjax {

// The rows of a section, whether it is dense or uniform.
class RowReader {
 public:
  RowReader(const Sections& sections, int64_t section) {
    if (sections.is_uniform(section)) {
      uniform_.fill(sections.uniform_value(section));
    } else {
      dense_ = sections.dense(section);
    }
  }

  bool is_uniform() const { return !dense_; }

  const uint16_t* row(int x, int y) const {
    return dense_ ? dense_ + cell_index(x, y, 0) : uniform_.data();
  }

 private:
  const uint16_t* dense_ = nullptr;
  std::array<uint16_t, kSide> uniform_{};
};

// Per axis, the cells whose step to the next cell along that axis is sealed.
using Seals = std::array<PaddedPlane, 3>;

// Some of a section's cells.
struct Cells {
  const Plane* plane = nullptr;
  Row layers = 0;  // that have any

  bool has_layer(int y) const { return layers >> y & 1; }
  const Layer& operator[](int y) const { return (*plane)[y]; }
};

using CellsByCost = std::array<Cells, kOpacities>;  // in the order of the table's `Costs`

// What it costs light to cross each cell of a section.
struct Medium {
  CellsByCost leave, enter;
  std::unique_ptr<Seals> seals;  // only if there are shaped blocks

  static int plane_count(const LightTable& table) {
    return table.leave_costs.count + table.enter_costs.count;
  }
};

// The cells of one row that hold one kind of glowing block.
struct Lamps {
  uint8_t x, y;
  uint16_t id;
  Row cells;
};

// What a section holds that matters only while its light is seeded.
struct Contents {
  uint32_t opacities;                        // a bit for each that occurs
  bool whole;                                // whether all cells are loaded
  std::array<Plane, kOpacities> by_opacity;  // not filled in if `is_one_opacity`
  Plane loaded;                              // not filled in if `whole`
  std::vector<Lamps> lamps;
  uint16_t glow;  // the bitwise OR of the lamps' emissions

  bool is_one_opacity() const { return whole && std::has_single_bit(opacities); }
};

inline void seal_around(const LightTable& table, const RowReader& blocks,
                        const std::array<int, 3>& cell, Seals& seals) {
  const auto material = [&](const std::array<int, 3>& at) -> const Material& {
    return table[blocks.row(at[0], at[1])[at[2]]];
  };
  for (int face = 0; face < kFaces; ++face) {
    const int axis = face / 2;
    std::array<int, 3> next = cell;
    next[axis] += face % 2 ? 1 : -1;
    if (next[axis] < 0 || next[axis] >= kSide) continue;
    if (!table.seals(material(cell), face, material(next))) continue;
    const auto [x, y, z] = std::min(cell, next);
    seals[axis][y][x] |= Row{1} << z;
  }
}

// Sorts cells that are not plain, a kind at a time: a row seldom holds more than a few kinds.
inline void sort_special_cells(const LightTable& table, const RowReader& blocks, int x, int y,
                               Row remaining, Medium& medium, Contents& contents) {
  const uint16_t* row = blocks.row(x, y);
  while (remaining) {
    const uint16_t id = row[std::countr_zero(remaining)];
    const Row cells = cells_equal(row, id);
    remaining &= ~cells;
    const Material& material = table[id];
    if (!material.loaded) continue;
    contents.by_opacity[material.opacity][y][x] |= cells;
    if (material.emission) {
      contents.lamps.push_back({uint8_t(x), uint8_t(y), id, cells});
      contents.glow |= material.emission;
    }
    if (material.shaped) {
      if (!medium.seals) medium.seals = std::make_unique<Seals>();
      for_each_bit(cells, [&](int z) { seal_around(table, blocks, {x, y, z}, *medium.seals); });
    }
  }
}

inline void sort_cells(const LightTable& table, const RowReader& blocks, Medium& medium,
                       Contents& contents) {
  contents.by_opacity = {};
  const IdSet plain_solid = table.plain_solid, plain_transparent = table.plain_transparent;
  for (int x = 0; x < kSide; ++x) {
    std::array<Row, kSide> special;
    Row special_rows = 0;
    for (int y = 0; y < kSide; ++y) {
      __builtin_prefetch(blocks.row(std::min(x + 2, kSide - 1), y));
      const Row solid = cells_surely_in(blocks.row(x, y), plain_solid);
      const Row transparent = cells_surely_in(blocks.row(x, y), plain_transparent);
      contents.by_opacity[kSolid][y][x] = solid;
      contents.by_opacity[kTransparent][y][x] = transparent;
      special[y] = ~(solid | transparent);
      special_rows |= Row{special[y] != 0} << y;
    }
    for_each_bit(special_rows, [&](int y) {
      sort_special_cells(table, blocks, x, y, special[y], medium, contents);
    });
  }
}

inline void summarise(Contents& contents) {
  contents.loaded = {};
  contents.opacities = 0;
  for (int opacity = 0; opacity < kOpacities; ++opacity) {
    Layer anywhere{};
    for (int y = 0; y < kSide; ++y) {
      anywhere |= contents.by_opacity[opacity][y];
      contents.loaded[y] |= contents.by_opacity[opacity][y];
    }
    contents.opacities |= uint32_t{anywhere.any()} << opacity;
  }
  Layer gaps{};
  for (const Layer& layer : contents.loaded) gaps |= ~layer;
  contents.whole = !gaps.any();
}

// Returns the cells of some opacities. Where those are none or all, it needs no new plane.
template <typename NewPlane>
Cells merge_opacities(const Contents& contents, uint32_t opacities, NewPlane&& new_plane) {
  static const Plane none{}, all = [] {
    Plane plane;
    plane.fill(Layer::filled(kFullRow));
    return plane;
  }();
  if (!(opacities & contents.opacities)) return {&none, 0};
  if (!(~opacities & contents.opacities) && contents.whole) return {&all, kFullRow};
  Plane& plane = *new_plane();
  Row layers = 0;
  for (int y = 0; y < kSide; ++y) {
    Layer cells{};
    for_each_bit(opacities, [&](int opacity) { cells |= contents.by_opacity[opacity][y]; });
    plane[y] = cells;
    layers |= Row{cells.any()} << y;
  }
  return {&plane, layers};
}

// Fills `medium` and `contents`. It calls `new_plane` at most `Medium::plane_count` times.
template <typename NewPlane>
void survey(const LightTable& table, const RowReader& blocks, NewPlane&& new_plane, Medium& medium,
            Contents& contents) {
  contents.lamps.clear();
  contents.glow = 0;
  const Material& first = table[*blocks.row(0, 0)];
  if (blocks.is_uniform() && first.loaded && !first.emission && !first.shaped) {
    contents.opacities = 1 << first.opacity;
    contents.whole = true;
  } else {
    sort_cells(table, blocks, medium, contents);
    summarise(contents);
  }
  for (int place = 0; place < table.leave_costs.count; ++place) {
    medium.leave[place] = merge_opacities(contents, table.leave_costs.opacities[place], new_plane);
  }
  for (int place = 0; place < table.enter_costs.count; ++place) {
    medium.enter[place] = merge_opacities(contents, table.enter_costs.opacities[place], new_plane);
  }
}

}  // namespace voxjax
