// Finds the trigger volumes that hold each point. jaxcore/volumes.py is its portable twin, and sets
// out the grid.
#pragma once

#include <algorithm>

#include "searches/hashing.h"

namespace voxjax {

class VolumeJob {
 public:
  VOXJAX_ANYWHERE explicit VolumeJob(const declared::VolumesAt& given)
      : grid_(given.grid),
        rows_(given.out.count.size),
        buckets_(given.grid.runs.rows(2) - 1),
        slot_count_(given.grid.geometry.rows(kGeometryWords)),
        room_(given.room),
        cells_(given.cells, rows_),
        withins_(given.withins, rows_),
        are_valid_(given.are_valid, rows_),
        out_(given.out) {
    require(grid_.cell_size.size == 1 && buckets_ > 0, "a cell size, and some buckets");
    require(room_ >= 0 && out_.slots.size == rows_ * room_, "room for each point");
  }

  VOXJAX_ANYWHERE int64_t rows() const { return rows_; }

  VOXJAX_ANYWHERE void run(int64_t row) const {
    int32_t* const slots = out_.slots.data + row * room_;
    int32_t count = 0;
    const auto test = [&](int32_t slot) {
      if (!holds(slot, four_of(cells_[row]), four_of(withins_[row]))) return;
      if (count < room_) slots[count] = slot;
      ++count;
    };
    if (are_valid_[row]) {
      // The number of buckets is a power of two, so this takes the key's highest bits.
      const uint64_t key = key_of_cube(cells_[row], *grid_.cell_size.data, 0xC2B2AE3D);
      for_each_in(key * buckets_ >> 32, test);
      for_each_in(buckets_, test);  // the large volumes
    }
    out_.count.data[row] = count;
    for (; count < room_; ++count) slots[count] = -1;
  }

 private:
  static constexpr int kGeometryWords = 16;
  static constexpr float kOnTheBoundary = 1 + 0x1p-20f;

  template <typename Visit>
  VOXJAX_ANYWHERE void for_each_in(int64_t bucket, Visit&& visit) const {
    const int64_t start = std::max(grid_.runs.data[2 * bucket], 0);
    const int64_t end = std::min(start + grid_.runs.data[2 * bucket + 1], grid_.entries.size);
    for (int64_t entry = start; entry < end; ++entry) visit(grid_.entries.data[entry]);
  }

  VOXJAX_ANYWHERE bool holds(int32_t slot, FourInts cell, Four within) const {
    if (slot < 0 || slot >= slot_count_) return false;
    const int32_t* const words = grid_.geometry.data + int64_t{slot} * kGeometryWords;
    const auto triple = [&](int n) {
      return FourInts{words[3 * n], words[3 * n + 1], words[3 * n + 2]};
    };
    const auto floats = [&](int n) { return std::bit_cast<Four>(triple(n)); };
    const Four past_low = floats_of(cell - triple(0)) + (within - floats(2));
    const Four past_high = floats_of(cell - triple(1)) + (within - floats(3));
    const Four shares = (past_low + past_high) * floats(4), squares = shares * shares;
    return axes_of((past_low >= 0) & (past_high <= 0)) == kAllAxes &&
           squares[0] + squares[1] + squares[2] <= kOnTheBoundary;
  }

  declared::VolumeGrid grid_;
  int64_t rows_, buckets_, slot_count_;
  int32_t room_;
  CellRows cells_;
  VectorRows withins_;
  Rows<bool> are_valid_;
  declared::VolumesAtResults out_;
};

}  // namespace voxjax
