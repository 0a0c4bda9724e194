// A point's x, y and z in one small vector, with a lane to spare.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "anywhere.h"

#if defined(__CUDACC__)
#include "cuda/fours.h"
#endif

namespace voxjax {

#if !defined(__CUDACC__)

using Four = float __attribute__((vector_size(16)));
using FourInts = int32_t __attribute__((vector_size(16)));

inline Four floats_of(FourInts values) { return __builtin_convertvector(values, Four); }
inline FourInts truncated(Four values) { return __builtin_convertvector(values, FourInts); }
inline Four magnitudes(Four values) { return Four(FourInts(values) & INT32_MAX); }

template <typename Lanes>
Lanes where(FourInts flags, Lanes chosen, Lanes otherwise) {
  return flags ? chosen : otherwise;
}

#endif

VOXJAX_ANYWHERE inline Four four_of(const std::array<float, 3>& parts) {
  return Four{parts[0], parts[1], parts[2], 0};
}
VOXJAX_ANYWHERE inline FourInts four_of(const std::array<int32_t, 3>& parts) {
  return FourInts{parts[0], parts[1], parts[2], 0};
}
VOXJAX_ANYWHERE inline std::array<float, 3> three_of(Four parts) {
  return {parts[0], parts[1], parts[2]};
}
VOXJAX_ANYWHERE inline std::array<int32_t, 3> three_of(FourInts parts) {
  return {parts[0], parts[1], parts[2]};
}

// As with `std::min` and `std::max`, a NaN comes back only if it is the first.
template <typename Lanes>
VOXJAX_ANYWHERE Lanes lesser(Lanes a, Lanes b) {
  return where(b < a, b, a);
}

template <typename Lanes>
VOXJAX_ANYWHERE Lanes greater(Lanes a, Lanes b) {
  return where(a < b, b, a);
}

// Returns a bit for each of x, y and z that has its flag.
VOXJAX_ANYWHERE inline int axes_of(FourInts flags) {
#if defined(__SSE__) && !defined(__CUDACC__)
  return __builtin_ia32_movmskps(Four(flags)) & 7;
#else
  return (flags[0] & 1) | (flags[1] & 2) | (flags[2] & 4);
#endif
}

constexpr int kAllAxes = 7, kLevelAxes = 5;

}  // namespace voxjax
