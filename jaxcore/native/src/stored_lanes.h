// Reads the lanes of a vector of any width from memory, which is cheaper than extracting them.
#pragma once

#include <cstdint>

namespace voxjax {

template <typename Lanes>
const volatile uint32_t* stored_lanes(const Lanes& vector) {
  return reinterpret_cast<const volatile uint32_t*>(&vector);
}

}  // namespace voxjax
