// A point's x, y and z in one small vector, with a lane to spare.
#pragma once

#include <array>
#include <cstdint>

namespace voxjax {

using Four = float __attribute__((vector_size(16)));
using FourInts = int32_t __attribute__((vector_size(16)));

inline Four four_of(const std::array<float, 3>& parts) {
  return Four{parts[0], parts[1], parts[2], 0};
}
inline FourInts four_of(const std::array<int32_t, 3>& parts) {
  return FourInts{parts[0], parts[1], parts[2], 0};
}
inline std::array<float, 3> three_of(Four parts) { return {parts[0], parts[1], parts[2]}; }
inline std::array<int32_t, 3> three_of(FourInts parts) { return {parts[0], parts[1], parts[2]}; }

inline Four floats_of(FourInts values) { return __builtin_convertvector(values, Four); }
inline Four magnitudes(Four values) { return Four(FourInts(values) & INT32_MAX); }

// As with `std::min` and `std::max`, a NaN comes back only if it is the first.
template <typename Lanes>
Lanes lesser(Lanes a, Lanes b) {
  return b < a ? b : a;
}

template <typename Lanes>
Lanes greater(Lanes a, Lanes b) {
  return a < b ? b : a;
}

// Returns a bit for each of x, y and z that has its flag.
inline int axes_of(FourInts flags) {
#if defined(__SSE__)
  return __builtin_ia32_movmskps(Four(flags)) & 7;
#else
  return (flags[0] & 1) | (flags[1] & 2) | (flags[2] & 4);
#endif
}

constexpr int kAllAxes = 7, kLevelAxes = 5;

}  // namespace voxjax
