// A view of the blocks in a jaxcore.Grid. jaxcore/grid/section_map.py sets out how they are found.
#pragma once

#include <array>
#include <cstdint>

#include "sections.h"
#include "shapes.h"

namespace voxjax {

using Cell = std::array<int32_t, 3>;

constexpr int32_t kCoordinateLimit = 1'000'000'000;
constexpr int kDeepestTree = 13, kNodeChildren = 64;
constexpr int32_t kRoot = kDeepestTree;  // the nodes and entries before it stand for unloaded cubes

struct Box {
  Cell low, high;
};

// Finds the entry of a cell's section. Cells are counted from `corner`. No content of its buffers
// makes it read beyond them.
struct SectionMap {
  Cell corner, sections;  // of a dense map
  Box bounds, box;        // in the world's cells, and from the corner
  const int32_t* tree;
  int32_t depth, last_child, last_entry;

  VOXJAX_ANYWHERE SectionMap(const declared::SectionMap& buffers, const Sections& entries)
      : tree(buffers.tree.data),
        depth(buffers.depth),
        last_child(buffers.tree.size - 1),
        last_entry(entries.count - 1) {
    check(buffers, entries.count);
    const Cell sides = {entries.sides.x, entries.sides.y, entries.sides.z};
    for (int axis = 0; axis < 3; ++axis) {
      corner[axis] = look_up(buffers.frame.data, axis);
      sections[axis] = look_up(buffers.frame.data, 3 + axis);
      corner[axis] = std::clamp(corner[axis], -kCoordinateLimit, +kCoordinateLimit);
      bounds.low[axis] =
          std::clamp(look_up(buffers.bounds.data, axis), corner[axis], +kCoordinateLimit);
      bounds.high[axis] =
          std::clamp(look_up(buffers.bounds.data, 3 + axis), bounds.low[axis], +kCoordinateLimit);
      if (sides[axis] < kSide) {
        bounds.high[axis] = std::min(bounds.high[axis], corner[axis] + sides[axis]);
        bounds.low[axis] = std::min(bounds.low[axis], bounds.high[axis]);
      }
      box.low[axis] = bounds.low[axis] - corner[axis];
      box.high[axis] = bounds.high[axis] - corner[axis];
    }
  }

  // Looks at sizes only, so the buffers may be on a GPU.
  VOXJAX_ANYWHERE static void check(const declared::SectionMap& buffers, int64_t entries) {
    require(buffers.frame.size == 6 && buffers.bounds.size == 6, "one frame and one box of bounds");
    require(entries > 0 && entries < 1 << 27, "a map of fair size");
    require(buffers.tree.size < INT32_MAX, "a tree of fair size");
    require(0 <= buffers.depth && buffers.depth <= (buffers.tree.size > 0) * kDeepestTree,
            "a tree of a fair depth");
  }

  template <typename Integer>
  VOXJAX_ANYWHERE Integer entry_of(const std::array<Integer, 3>& cell) const {
    const auto& [x, y, z] = cell;
    if (depth == 0) [[likely]] {
      const Integer row = wrapping_sum(wrapping_product(x >> 5, sections[1]), y >> 5);
      return confine(wrapping_sum(wrapping_product(row, sections[2]), z >> 5), last_entry);
    }
    Integer node = Integer{} + kRoot;
    for (int shift = 3 + 2 * depth; shift >= 5; shift -= 2) {
      const Integer child = (x >> shift & 3) << 4 | (y >> shift & 3) << 2 | (z >> shift & 3);
      node = look_up(tree, confine(wrapping_product(node, kNodeChildren) | child, last_child));
    }
    return confine(node, last_entry);
  }

  // The width, in bits, of the cube around a cell that is all like the cell's uniform section.
  VOXJAX_ANYWHERE Int uniform_bits(Int entry) const {
    return entry < (depth ? +kRoot : 0) ? 5 + 2 * entry : splat(5);
  }

  VOXJAX_ANYWHERE bool contains(const Cell& cell) const {
    for (int axis = 0; axis < 3; ++axis) {
      if (cell[axis] < box.low[axis] || cell[axis] >= box.high[axis]) return false;
    }
    return true;
  }
};

VOXJAX_ANYWHERE inline uint16_t id_at(const Sections& blocks, const SectionMap& map,
                                      const Cell& cell) {
  if (!map.contains(cell)) return kUnloaded;
  return blocks.at(map.entry_of(cell), blocks.sides.index_of(cell));
}

// Reads a cell of the world for each lane. Those that are not `wanted`, or not in the map, give
// `outside`.
VOXJAX_ANYWHERE inline Int values_at(const Sections& sections, const SectionMap& map, Ints cell,
                                     Mask wanted, int32_t outside) {
  for (int axis = 0; axis < 3; ++axis) {
    wanted &= (cell[axis] >= map.bounds.low[axis]) & (cell[axis] < map.bounds.high[axis]);
    cell[axis] = wanted ? cell[axis] - map.corner[axis] : Int{};
  }
  const Int slot = look_up(sections.slots, map.entry_of(cell));
  Int values = min(max(slot, Int{}), splat(int32_t(sections.capacity - 1)));
  Int index = sections.sides.index_of(cell);
  const int64_t size = sections.sides.cells();
  if (lane_bits(wanted & (slot >= 0))) {
    for (int n = 0; n < kLanes; ++n) {
      lane(values, n) = read_only(sections.cells + lane(values, n) * size + lane(index, n));
    }
  }
  return wanted ? (slot < 0 ? ~slot & 0xFFFF : values) : splat(outside);
}

}  // namespace voxjax
