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

  const uint16_t* row(int x, int y) const {
    return dense_ ? dense_ + cell_index(x, y, 0) : uniform_.data();
  }

 private:
  const uint16_t* dense_ = nullptr;
  std::array<uint16_t, kSide> uniform_{};
};

// Per axis, the cells whose step to the next cell along that axis is sealed.
using Seals = std::array<PaddedPlane, 3>;

// What it costs light to cross each cell of a section.
struct Medium {
  Plane* leave;  // a plane of cells for each of the table's leave costs
  Plane* enter;  // and for each of its enter costs
  std::array<Row, kOpacities> leave_layers{}, enter_layers{};  // where those have any cell
  std::unique_ptr<Seals> seals;                                // only if there are shaped blocks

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
  Plane loaded;
  std::vector<Lamps> lamps;
  uint16_t glow;  // the bitwise OR of the lamps' emissions
  bool empty;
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

// Fills `medium`, whose planes live at `planes`, and `contents`.
inline void survey(const LightTable& table, const RowReader& blocks, Plane* planes, Medium& medium,
                   Contents& contents) {
  medium = {planes, planes + table.leave_costs.count, {}, {}, nullptr};
  std::fill_n(planes, Medium::plane_count(table), Plane{});
  contents.loaded = Plane{};
  contents.lamps.clear();
  contents.glow = 0;
  contents.empty = true;

  const auto add = [&](int x, int y, uint16_t id, Row cells) {
    const Material& material = table[id];
    if (!material.loaded) return;
    contents.loaded[y][x] |= cells;
    contents.empty &= id == 0;
    if (material.leave_place >= 0) medium.leave[material.leave_place][y][x] |= cells;
    if (material.enter_place >= 0) medium.enter[material.enter_place][y][x] |= cells;
    if (material.emission) {
      contents.lamps.push_back({uint8_t(x), uint8_t(y), id, cells});
      contents.glow |= material.emission;
    }
    if (material.shaped) {
      if (!medium.seals) medium.seals = std::make_unique<Seals>();
      for_each_bit(cells, [&](int z) { seal_around(table, blocks, {x, y, z}, *medium.seals); });
    }
  };
  // A row seldom holds more than a few kinds of block, so take it a kind at a time.
  for (int x = 0; x < kSide; ++x) {
    for (int y = 0; y < kSide; ++y) {
      const uint16_t* row = blocks.row(x, y);
      for (Row remaining = kFullRow; remaining;) {
        const uint16_t id = row[std::countr_zero(remaining)];
        const Row cells = cells_equal(row, id);
        add(x, y, id, cells);
        remaining &= ~cells;
      }
    }
  }
  for (int y = 0; y < kSide; ++y) {
    for (int place = 0; place < table.leave_costs.count; ++place) {
      medium.leave_layers[place] |= Row{medium.leave[place][y].any()} << y;
    }
    for (int place = 0; place < table.enter_costs.count; ++place) {
      medium.enter_layers[place] |= Row{medium.enter[place][y].any()} << y;
    }
  }
}

}  // namespace voxjax
