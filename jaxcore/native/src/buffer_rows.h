// Reads and writes a buffer a row at a time.
#pragma once

#include <cstring>

#include "span.h"

namespace voxjax {

// A buffer with one `Row` for each of `count` things. An operand may have one that all share.
template <typename Value, typename Row = Value>
class Rows {
 public:
  Rows(Span<Value> buffer, int64_t count) {
    require(buffer.size == count * kWidth || buffer.size == kWidth, "one row, or one for each");
    values_ = buffer.data;
    stride_ = buffer.size == kWidth ? 0 : kWidth;
  }

  Row operator[](int64_t row) const {
    Row values;
    std::memcpy(&values, values_ + row * stride_, sizeof values);
    return values;
  }

  void set(int64_t row, const Row& values) const {
    std::memcpy(values_ + row * stride_, &values, sizeof values);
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
