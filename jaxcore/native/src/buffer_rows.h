// Reads and writes a buffer a row at a time.
#pragma once

#include <bit>

#include "span.h"

namespace voxjax {

// A buffer with one `Row` for each of `count` things. An operand may have one that all share.
template <typename Value, typename Row = Value>
class Rows {
 public:
  VOXJAX_ANYWHERE Rows(Span<Value> buffer, int64_t count) {
    require(buffer.size == count * kWidth || buffer.size == kWidth, "one row, or one for each");
    values_ = buffer.data;
    stride_ = buffer.size == kWidth ? 0 : kWidth;
  }

  VOXJAX_ANYWHERE Row operator[](int64_t row) const {
    std::array<Value, kWidth> values;
    for (int part = 0; part < kWidth; ++part) values[part] = values_[row * stride_ + part];
    return std::bit_cast<Row>(values);
  }

  // Returns the first row where it lies, so that only the parts that are used are read.
  VOXJAX_ANYWHERE const Row& shared() const { return *reinterpret_cast<const Row*>(values_); }

  VOXJAX_ANYWHERE void set(int64_t row, const Row& values) const {
    const auto parts = std::bit_cast<std::array<Value, kWidth>>(values);
    for (int part = 0; part < kWidth; ++part) values_[row * stride_ + part] = parts[part];
  }

 private:
  static constexpr int64_t kWidth = sizeof(Row) / sizeof(Value);

  Value* values_;
  int64_t stride_;
};

using Vector = std::array<float, 3>;
using VectorRows = Rows<float, Vector>;
using CellRows = Rows<int32_t, std::array<int32_t, 3>>;

}  // namespace voxjax
