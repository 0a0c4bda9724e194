// A view of jaxcore.Sections: 32-cubed sections of 16-bit values, each uniform or dense.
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

struct Sections {
  const int32_t* slots;  // per section: its place in `cells`, or the complement of its one value
  int64_t count;
  const uint16_t* cells;  // [capacity, x, y, z]
  int64_t capacity;

  VOXJAX_ANYWHERE explicit Sections(const declared::Sections& buffers)
      : slots(buffers.slots.data),
        count(buffers.slots.size),
        cells(buffers.cells.data),
        capacity(buffers.cells.rows(kSectionCells)) {
    require(capacity > 0, "room for at least one dense section");
  }

  VOXJAX_ANYWHERE bool is_uniform(int64_t section) const { return slots[section] < 0; }
  VOXJAX_ANYWHERE uint16_t uniform_value(int64_t section) const { return ~slots[section]; }

  // Some valid slot, whatever `slots` holds.
  VOXJAX_ANYWHERE const uint16_t* dense(int64_t section) const {
    return cells + std::clamp<int64_t>(slots[section], 0, capacity - 1) * kSectionCells;
  }

  VOXJAX_ANYWHERE uint16_t at(int64_t section, int cell) const {
    return is_uniform(section) ? uniform_value(section) : dense(section)[cell];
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
