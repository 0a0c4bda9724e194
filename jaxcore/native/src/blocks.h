// A view of the blocks in a jaxcore.Grid. The vocabulary is set out in jaxcore/rays/grid.py.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "sections.h"
#include "shapes.h"

namespace voxjax {

using Cell = std::array<int32_t, 3>;

constexpr int32_t kCoordinateLimit = 1'000'000'000;

struct Box {
  Cell low, high;
};

struct Island {
  Cell corner;  // of its lowest section; the march counts cells from here
  Box box;      // relative to `corner`
  int32_t first_entry;
  Cell sections;  // how many along each axis

  // From a row of `Grid.islands`: low, high and the first directory entry.
  VOXJAX_ANYWHERE explicit Island(const int32_t* row) : first_entry(row[6]) {
    for (int axis = 0; axis < 3; ++axis) {
      corner[axis] = row[axis] & -kSide;
      box.low[axis] = row[axis] - corner[axis];
      box.high[axis] = row[3 + axis] - corner[axis];
      sections[axis] = (box.high[axis] + kSide - 1) >> 5;
    }
  }

  template <typename Integer>
  VOXJAX_ANYWHERE Integer entry_of(const std::array<Integer, 3>& cell) const {
    return ((cell[0] >> 5) * sections[1] + (cell[1] >> 5)) * sections[2] + (cell[2] >> 5) +
           first_entry;
  }

  VOXJAX_ANYWHERE bool fills(const Box& bounds) const {
    for (int axis = 0; axis < 3; ++axis) {
      if (corner[axis] + box.low[axis] != bounds.low[axis]) return false;
      if (corner[axis] + box.high[axis] != bounds.high[axis]) return false;
    }
    return true;
  }

  VOXJAX_ANYWHERE bool contains(const Cell& cell) const {
    for (int axis = 0; axis < 3; ++axis) {
      if (cell[axis] < box.low[axis] || cell[axis] >= box.high[axis]) return false;
    }
    return true;
  }
};

VOXJAX_ANYWHERE inline uint16_t id_at(const Sections& blocks, const Island& island,
                                      const Cell& cell) {
  if (!island.contains(cell)) return kUnloaded;
  return blocks.at(island.entry_of(cell), cell_index(cell[0] & 31, cell[1] & 31, cell[2] & 31));
}

inline std::vector<Island> read_islands(Span<int32_t> buffer, int64_t entries) {
  std::vector<Island> islands;
  for (int64_t number = 0; number < buffer.rows(7); ++number) {
    const int32_t* row = buffer.data + number * 7;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t low = row[axis], high = row[3 + axis];
      require(-kCoordinateLimit <= low && low <= high && high <= kCoordinateLimit &&
                  high - low <= kCoordinateLimit,
              "islands within the coordinate limit");
    }
    const Island island(row);
    const double size = double(island.sections[0]) * island.sections[1] * island.sections[2];
    require(island.first_entry >= 0 && island.first_entry + size <= entries,
            "islands that lie within the directory");
    if (size > 0) islands.push_back(island);
  }
  return islands;
}

VOXJAX_ANYWHERE inline Box box_at(const int32_t* corners) {
  return {{corners[0], corners[1], corners[2]}, {corners[3], corners[4], corners[5]}};
}

inline Box read_bounds(Span<int32_t> buffer) {
  require(buffer.size == 6, "one box of bounds");
  return box_at(buffer.data);
}

// In the order in which jaxcore/rays/native.py lists them.
struct BlockBuffers {
  Span<int32_t> slots;
  Span<uint16_t> ids;
  Span<int32_t> islands, bounds;
  ShapeBuffers shapes;
};

}  // namespace voxjax
