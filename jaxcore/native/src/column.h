// Moves rays and the like between the rows of a buffer and the lanes of vectors.
#pragma once

#include "lanes.h"
#include "span.h"

namespace voxjax {

// A buffer with `Width` 32-bit values for each ray, or with one row that all rays share.
template <int Width>
class Column {
 public:
  using Row = std::array<Float, Width>;

  template <typename Value>
  VOXJAX_ANYWHERE Column(Span<Value> buffer)
      : values_(reinterpret_cast<float*>(buffer.data)), rows_(buffer.rows(Width)) {}

  VOXJAX_ANYWHERE int64_t rows() const { return rows_; }

  bool are_equal(int64_t first, int64_t end) const {
    if (rows_ == 1) return true;
    const float* row = values_ + first * Width;
    return std::memcmp(row, row + Width, (end - first - 1) * Width * sizeof(float)) == 0;
  }

  VOXJAX_ANYWHERE Row load(int64_t first) const {
    if (first + kLanes <= rows_) return load_lanes(values_ + first * Width);
    if (kLanes == 1 || rows_ == 1) {
      Row row;
      for (int part = 0; part < Width; ++part) row[part] = float_of(splat(word(part)));
      return row;
    }
    float padded[kLanes * Width] = {};
    std::memcpy(padded, values_ + first * Width, bytes_from(first));
    return load_lanes(padded);
  }

  VOXJAX_ANYWHERE void prefetch([[maybe_unused]] int64_t first) const {
    if constexpr (kLanes > 1) {
      for (int part = 0; part < Width && first + kLanes <= rows_; ++part) {
        __builtin_prefetch(values_ + first * Width + part * kLanes, /*to write*/ 1, /*in L2*/ 2);
      }
    }
  }

  VOXJAX_ANYWHERE void store(int64_t first, const Row& row) const {
    if (kLanes == 1 || first + kLanes <= rows_) return store_lanes(values_ + first * Width, row);
    float padded[kLanes * Width];
    store_lanes(padded, row);
    std::memcpy(values_ + first * Width, padded, bytes_from(first));
  }

 private:
  VOXJAX_ANYWHERE int32_t word(int part) const { return std::bit_cast<int32_t>(values_[part]); }
  VOXJAX_ANYWHERE size_t bytes_from(int64_t first) const {
    return (rows_ - first) * Width * sizeof(float);
  }

  VOXJAX_ANYWHERE static Row load_lanes(const float* values) {
    if constexpr (Width == 3) {
      return load_triples(values);
    } else {
      return {voxjax::load(values)};
    }
  }

  VOXJAX_ANYWHERE static void store_lanes(float* values, const Row& row) {
    if constexpr (Width == 3) {
      store_triples(values, row);
    } else {
      *reinterpret_cast<UnalignedFloat*>(values) = row[0];
    }
  }

  float* values_;
  int64_t rows_;
};

}  // namespace voxjax
