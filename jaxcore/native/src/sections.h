// A view of jaxcore.Sections: cubes of 32 x 32 x 32 16-bit values, each uniform or dense.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "anywhere.h"
#include "declared.h"

namespace voxjax {

constexpr int kSide = 32;
constexpr int kSectionCells = kSide * kSide * kSide;
constexpr uint16_t kUnloaded = 0xFFFF;

constexpr int cell_index(int x, int y, int z) { return (x * kSide + y) * kSide + z; }

// How many cells of a section are kept along each axis: a multiple of 4 up to 32. It is less than
// 32 only on an axis along which the whole world is that short.
struct Sides {
  int32_t x, y, z;

  VOXJAX_ANYWHERE explicit Sides(const std::array<int32_t, 3>& sides)
      : x(sides[0]), y(sides[1]), z(sides[2]) {
    for (const int32_t side : sides) {
      require(0 < side && side <= kSide && side % 4 == 0, "sides of whole bricks, up to 32");
    }
  }

  VOXJAX_ANYWHERE int32_t cells() const { return x * y * z; }
  VOXJAX_ANYWHERE bool are_whole() const { return cells() == kSectionCells; }

  // Returns the place within its section of a cell that is counted from the corner of a map.
  template <typename Integer>
  VOXJAX_ANYWHERE Integer index_of(const std::array<Integer, 3>& cell) const {
    return ((cell[0] & 31) * y + (cell[1] & 31)) * z + (cell[2] & 31);
  }
};

struct Sections {
  const int32_t* slots;  // per section: its place in `cells`, or the complement of its one value
  int64_t count;
  const uint16_t* cells;  // [capacity, x, y, z]
  Sides sides;
  int64_t capacity;

  VOXJAX_ANYWHERE explicit Sections(const declared::Sections& buffers)
      : slots(buffers.slots.data),
        count(buffers.slots.size),
        cells(buffers.cells.data),
        sides(buffers.sides),
        capacity(buffers.cells.rows(sides.cells())) {
    require(0 < capacity && capacity <= INT32_MAX, "room for at least one dense section");
  }

  VOXJAX_ANYWHERE int32_t slot(int64_t section) const { return read_only(slots + section); }
  VOXJAX_ANYWHERE bool is_uniform(int64_t section) const { return slot(section) < 0; }
  VOXJAX_ANYWHERE uint16_t uniform_value(int64_t section) const { return ~slot(section); }

  // Some valid slot, whatever `slots` holds.
  VOXJAX_ANYWHERE const uint16_t* dense(int64_t section) const {
    return cells + int64_t{std::clamp(slot(section), 0, int32_t(capacity - 1))} * sides.cells();
  }

  VOXJAX_ANYWHERE uint16_t at(int64_t section, int cell) const {
    return is_uniform(section) ? uniform_value(section) : read_only(dense(section) + cell);
  }
};

VOXJAX_ANYWHERE inline int lowest_set_bit(uint32_t bits) {
#if defined(__CUDA_ARCH__)
  return __ffs(bits) - 1;
#else
  return std::countr_zero(bits);
#endif
}

// Calls `visit` with the place of each set bit, lowest first.
template <typename Visit>
VOXJAX_ANYWHERE inline void for_each_bit(uint32_t bits, Visit&& visit) {
  for (; bits; bits &= bits - 1) visit(lowest_set_bit(bits));
}

}  // namespace voxjax
