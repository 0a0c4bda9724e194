// A view of jaxcore.shapes.ShapeTable, where the layout and its vocabulary are set out.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "declared.h"
#include "lanes.h"

namespace voxjax {

constexpr int kRowPlanes = 8;
constexpr int kPlanesAtOnce = std::min(kLanes, kRowPlanes);
constexpr int kRowNumbers = 4 * kRowPlanes;

enum Trait : int32_t {
  kWall = 2,
  kPlayers = 16,
  kProjectiles = 32,
  kFluid = 128,
  kShapedHull = 256,
  kOverhangs = 512,
  kLava = 1024,
  kClimbed = 2048,
  kOpenTrapdoor = 4096,
  kFacing = 7 << 13
};
enum Outline { kSurface, kHull };

// A plane in each lane.
struct Planes {
  Floats normal;
  Float limit;

  VOXJAX_ANYWHERE Float along_normals(const Floats& vector) const { return dot(normal, vector); }
};

// Planes are numbered through the rows. No content of the table makes it read beyond its buffers.
class Shapes {
 public:
  VOXJAX_ANYWHERE explicit Shapes(const declared::ShapeTable& buffers) : buffers_(buffers) {
    require(buffers.spans.size == 4 * buffers.traits.size, "two spans for each state");
    require(buffers.planes.rows(kRowNumbers) == buffers.closes.size, "a flag for each row");
    require(buffers.closes.size < INT32_MAX / kRowNumbers, "a table of shapes of fair size");
  }

  VOXJAX_ANYWHERE bool has_rows() const { return buffers_.closes.size > 0; }

  VOXJAX_ANYWHERE int32_t traits_of(uint16_t id) const {
    return id < buffers_.traits.size ? look_up(buffers_.traits.data, id) : 0;
  }

  // Calls `visit(first plane, end plane)` for each piece, until it returns true.
  template <typename Visit>
  VOXJAX_ANYWHERE bool any_piece(uint16_t id, Outline outline, Visit&& visit) const {
    if (id >= buffers_.traits.size) return false;
    const int32_t* span = buffers_.spans.data + 4 * id + 2 * outline;
    const int32_t end = std::min<int64_t>(look_up(span, 1), buffers_.closes.size);
    for (int32_t first = std::max(look_up(span, 0), 0), row = first; row < end; ++row) {
      if (!buffers_.closes.data[row]) continue;
      if (visit(first * kRowPlanes, (row + 1) * kRowPlanes)) return true;
      first = row + 1;
    }
    return false;
  }

  // Fills the lanes with planes that follow each other.
  VOXJAX_ANYWHERE Planes planes_from(uint32_t plane) const {
    const float* x = buffers_.planes.data + place_of(plane);
    const auto part = [&](int n) { return load_planes(x + n * kRowPlanes); };
    return {{part(0), part(1), part(2)}, part(3)};
  }

  // Returns one plane's normal, and then its limit.
  VOXJAX_ANYWHERE std::array<float, 4> plane(uint32_t number) const {
    const float* x = buffers_.planes.data + place_of(number);
    return {x[0], x[kRowPlanes], x[2 * kRowPlanes], x[3 * kRowPlanes]};
  }

  VOXJAX_ANYWHERE Planes planes_at(Int planes) const {
    const auto* numbers = reinterpret_cast<const int32_t*>(buffers_.planes.data);
    const Int places = place_of(planes);
    const auto part = [&](int n) { return float_of(look_up(numbers + n * kRowPlanes, places)); };
    return {{part(0), part(1), part(2)}, part(3)};
  }

 private:
  template <typename Integer>
  VOXJAX_ANYWHERE static Integer place_of(Integer plane) {
    return plane / kRowPlanes * kRowNumbers + plane % kRowPlanes;
  }

  declared::ShapeTable buffers_;
};

}  // namespace voxjax
