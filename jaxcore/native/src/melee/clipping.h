// Sutherland-Hodgman clipping of one quad. jaxcore/melee/clipping.py is its portable twin.
#pragma once

#include <cmath>

#include "fours.h"
#include "sections.h"

namespace voxjax {

// A plane is a `Four`: its normal, and then its offset.
constexpr int kVolumePlanes = 6;

class Polygon {
 public:
  explicit Polygon(const std::array<Four, 4>& quad) {
    std::copy(quad.begin(), quad.end(), corners_);
    corners_[count_] = quad[0];
  }

  // Keeps what lies on a plane's inner side, or on it. Returns whether anything does.
  bool clip(Four plane) {
    float heights[kRoom];
    for (int n = 0; n <= count_; ++n) {
      const Four terms = corners_[n] * plane;
      heights[n] = terms[0] + terms[1] + terms[2] + plane[3];
    }
    // Both candidates of an edge are always written and then counted or not, for a branch on
    // which side a corner lies could not be predicted.
    Four* const kept = corners_ == rooms_[0] ? rooms_[1] : rooms_[0];
    int count = 0;
    for (int n = 0; n < count_; ++n) {
      const bool is_inside = heights[n] >= 0;
      kept[count] = corners_[n];
      count += is_inside;
      const float share = heights[n] / (heights[n] - heights[n + 1]);
      kept[count] = corners_[n] + (corners_[n + 1] - corners_[n]) * share;
      count += is_inside != (heights[n + 1] >= 0);
    }
    count_ = std::min(count, kMostCorners);
    corners_ = kept;
    corners_[count_] = corners_[0];
    return count_ > 0;
  }

  // A coordinate that all corners share comes back exactly, so the point stays on its face.
  Four centroid() const {
    Four moment{};
    float total = 1e-20f;  // a polygon may be a line or a point
    for (int n = 1; n < count_; ++n) {
      const Four a = corners_[n] - corners_[0], b = corners_[n + 1] - corners_[0];
      const Four cross = a * Four{b[1], b[2], b[0]} - Four{a[1], a[2], a[0]} * b;
      const Four squares = cross * cross;
      const float area = std::sqrt(squares[0] + squares[1] + squares[2]) + 1e-20f;
      moment += (a + b) * area;
      total += area;
    }
    return corners_[0] + moment / (3 * total);
  }

 private:
  // Each plane adds a corner, unless rounding has made the polygon concave.
  static constexpr int kMostCorners = 4 + kVolumePlanes + 2, kRoom = 2 * kMostCorners + 1;

  Four rooms_[2][kRoom];
  Four* corners_ = rooms_[0];  // the last is followed by a copy of the first
  int count_ = 4;
};

}  // namespace voxjax
