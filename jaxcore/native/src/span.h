// Buffers as the kernels see them, and the check that guards every use of one.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace voxjax {

inline void require(bool holds, const char* expectation) {
  if (!holds) throw std::invalid_argument(std::string("voxjax kernel expected ") + expectation);
}

template <typename Value>
struct Span {
  Value* data;
  int64_t size;

  int64_t rows(int64_t row_size) const {
    require(row_size > 0 && size % row_size == 0, "a whole number of rows in each buffer");
    return size / row_size;
  }
};

}  // namespace voxjax
