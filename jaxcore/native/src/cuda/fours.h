// The vectors of `fours.h` for nvcc, which has no vector extensions. A comparison gives -1 or 0 in
// each part, and integers wrap, both as on the CPU.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "anywhere.h"

namespace voxjax {

template <typename Part>
struct Parts {
  Part parts[4];

  VOXJAX_ANYWHERE Part& operator[](int n) { return parts[n]; }
  VOXJAX_ANYWHERE Part operator[](int n) const { return parts[n]; }

  // A vector, or one number for all its parts.
  struct Operand {
    Part parts[4];

    VOXJAX_ANYWHERE Operand(Part all) : parts{all, all, all, all} {}
    VOXJAX_ANYWHERE Operand(const Parts& v) : parts{v[0], v[1], v[2], v[3]} {}
    VOXJAX_ANYWHERE Part operator[](int n) const { return parts[n]; }
  };

  using Wrapping = std::conditional_t<std::is_integral_v<Part>, uint32_t, Part>;

#define VOXJAX_PARTWISE(op, Result, formula)                               \
  VOXJAX_ANYWHERE friend Parts<Result> operator op(Operand a, Operand b) { \
    Parts<Result> result;                                                  \
    for (int n = 0; n < 4; ++n) result[n] = formula;                       \
    return result;                                                         \
  }
#define VOXJAX_WRAPPING(op)                                   \
  VOXJAX_PARTWISE(op, Part, Wrapping(a[n]) op Wrapping(b[n])) \
  VOXJAX_ANYWHERE Parts& operator op## = (Operand other) { return *this = *this op other; }
#define VOXJAX_PLAIN(op) VOXJAX_PARTWISE(op, Part, a[n] op b[n])
#define VOXJAX_COMPARING(op) VOXJAX_PARTWISE(op, int32_t, -(a[n] op b[n]))

  // clang-format off
  VOXJAX_WRAPPING(+) VOXJAX_WRAPPING(-) VOXJAX_WRAPPING(*)
  VOXJAX_PLAIN(/) VOXJAX_PLAIN(&) VOXJAX_PLAIN(|) VOXJAX_PLAIN(^) VOXJAX_PLAIN(>>)
  VOXJAX_COMPARING(<) VOXJAX_COMPARING(<=) VOXJAX_COMPARING(>) VOXJAX_COMPARING(>=)
  VOXJAX_COMPARING(!=)
  // clang-format on
};

using Four = Parts<float>;
using FourInts = Parts<int32_t>;

VOXJAX_ANYWHERE inline Four operator-(Four v) { return {-v[0], -v[1], -v[2], -v[3]}; }

VOXJAX_ANYWHERE inline Four floats_of(FourInts v) {
  return {float(v[0]), float(v[1]), float(v[2]), float(v[3])};
}

VOXJAX_ANYWHERE inline FourInts truncated(Four v) {
  return {int32_t(v[0]), int32_t(v[1]), int32_t(v[2]), int32_t(v[3])};
}

VOXJAX_ANYWHERE inline Four magnitudes(Four v) {
  return {std::abs(v[0]), std::abs(v[1]), std::abs(v[2]), std::abs(v[3])};
}

template <typename Lanes>
VOXJAX_ANYWHERE Lanes where(FourInts flags, Lanes chosen, Lanes otherwise) {
  for (int n = 0; n < 4; ++n) chosen[n] = flags[n] ? chosen[n] : otherwise[n];
  return chosen;
}

}  // namespace voxjax
