// The numbers that all kernels of light share. jaxcore/light/types.py says what they mean.
#pragma once

#include <cstdint>

namespace voxjax {

constexpr int kChannels = 4, kSkyChannel = 3;
constexpr int kFullLevel = 15;
constexpr int kImpassable = 15;  // a cost that no light can pay
constexpr int kOpacities = 4, kSolid = 0, kTransparent = 3;

constexpr int32_t kNoHeight = -(1 << 30);
constexpr int kColumnCells = 32 * 32, kNeighbourhood = 27;

// Faces are numbered -x, +x, -y, +y, -z, +z.
constexpr int kFaces = 6, kBottomFace = 2, kTopFace = 3;
constexpr int opposite(int face) { return face ^ 1; }

constexpr int level_in(uint16_t light, int channel) { return light >> 4 * channel & 15; }

// Returns what a hop of Hytale's second phase costs, of which `kImpassable` is too much. One over
// an edge costs a level more than a step, and one over a corner two. Only a step can be sealed.
constexpr int cost_of_hop(int leave, int enter, int axes_crossed, bool is_face_sealed) {
  return axes_crossed == 1 && is_face_sealed ? kImpassable : leave + enter + axes_crossed - 1;
}

// The values of jaxcore.Sky.
enum class Sky : int32_t { kNone, kFromTopBlock, kAboveTopBlock };

}  // namespace voxjax
