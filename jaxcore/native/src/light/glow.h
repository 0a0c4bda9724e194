// The four channels of one cell's light, with a byte each, so that a few operations serve all four.
#pragma once

#include "anywhere.h"
#include "light/terms.h"

namespace voxjax {

// The bytes are red, blue, green and sky, from the lowest up.
using Glow = uint32_t;

constexpr Glow kEachChannel = 0x01010101, kFullSkyGlow = Glow{kFullLevel} << 24;

VOXJAX_ANYWHERE inline Glow glow_of(uint16_t packed) {
  return (packed | Glow{packed} << 12) & kFullLevel * kEachChannel;
}

VOXJAX_ANYWHERE inline uint16_t packed_light(Glow glow) { return uint16_t(glow | glow >> 12); }

// Returns 15 in the channels in which `one` is at least `other`, and 0 in the rest.
VOXJAX_ANYWHERE inline Glow at_least(Glow one, Glow other) {
  return (((one | 16 * kEachChannel) - other) >> 4 & kEachChannel) * kFullLevel;
}

VOXJAX_ANYWHERE inline Glow brighter_of(Glow one, Glow other) {
  return other ^ ((one ^ other) & at_least(one, other));
}

// Takes a cost of up to 16 off each channel.
VOXJAX_ANYWHERE inline Glow dimmed(Glow glow, int cost) {
  const Glow rest = (glow | 16 * kEachChannel) - cost * kEachChannel;
  return rest & (rest >> 4 & kEachChannel) * kFullLevel;
}

}  // namespace voxjax
