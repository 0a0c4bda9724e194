// Gives the rays of a picture a head start, by marching four scouts for each tile of 8 x 8 rays.
//
// A tile's rays share an origin. Measured along their main axis they lie within a pyramid whose
// cross-section is a rectangle with sides along the other two axes, and the scouts are its edges.
// Where that rectangle is narrower than a cube of the grid, any such cube that the pyramid touches
// holds one of its corners. So scouts halt at cells, then at octets and then at bricks as they
// part, and no ray of the tile meets a candidate before the first of them halts.
//
// The pyramid is wider than the rays by far more than any rounding, and a ray finds its cell at any
// time exactly. A head start therefore changes no bit of a hit.
#pragma once

#include <vector>

#include "rays/march.h"

namespace voxjax {

constexpr int kTileSide = 8;

class Scouts {
 public:
  static Scouts& of_this_thread() {
    thread_local const auto scouts = std::make_unique<Scouts>();
    return *scouts;
  }

  // Returns a head start for each of some rays, which share an origin and make rows of `columns`.
  template <typename Rays>
  const float* survey(const Rays& job, const Grid& grid, int64_t first, int64_t count,
                      int64_t columns) {
    head_starts_.assign(count + kLanes, 0.0f);
    const Aim eye = job.aim(first);
    for (int64_t top = 0; count - top >= columns; top += kTileSide * columns) {
      const int rows = std::min<int64_t>(kTileSide, (count - top) / columns);
      for (int64_t left = 0; left < columns; left += kLanes) {
        const int width = std::min<int64_t>(kLanes, columns - left);
        add_tiles(bound(job, first + top + left, rows, columns, width), top + left, rows, width);
        if (tile_count_ + kLanes / kTileSide > kMostTiles) send(grid, eye, columns);
      }
    }
    send(grid, eye, columns);
    return head_starts_.data();
  }

 private:
  static constexpr int kMostTiles = kBundleRays / 4;
  static constexpr float kSlack = 0x1p-15f;  // of slopes, and of depths
  static constexpr float kSteepest = 1.9f;   // so that a scout's speed along its main axis is 2
  static constexpr float kWidest = 0.125f;   // in slopes; scouts would part within a few leaps

  // The slopes of a few tiles that lie side by side. Each lane has its own tile's.
  struct Slopes {
    int axis;
    float sign;
    std::array<Float, 2> low, high;  // along the next two axes
  };

  struct Tile {
    int64_t first;
    int rows, width, axis;
  };

  template <typename Rays>
  VOXJAX_FLATTEN static Slopes bound(const Rays& job, int64_t first, int rows, int64_t columns,
                                     int width) {
    Floats direction = job.direction(first);
    const auto speed = [&](int axis) { return std::abs(first_lane(direction[axis])); };
    int axis = speed(1) > speed(0);
    if (speed(2) > speed(axis)) axis = 2;
    const Float far = splat(kInfinity);
    Slopes slopes = {
        axis, std::copysign(1.0f, first_lane(direction[axis])), {far, far}, {-far, -far}};
    for (int row = 0; row < rows; ++row) {
      direction = job.direction(first + row * columns);
      const Float along = direction[axis] * slopes.sign, inverse = 1.0f / along;
      for (int side = 0; side < 2; ++side) {
        const Float slope = direction[(axis + 1 + side) % 3] * inverse;
        const Mask fits = (along > 0x1p-60f) & (along < 0x1p60f) & (magnitude(slope) < kSteepest);
        slopes.low[side] = min(slopes.low[side], fits ? slope : -far);
        slopes.high[side] = max(slopes.high[side], fits ? slope : far);
      }
    }
    const Mask is_there = lane_numbers() < width;
    for (int side = 0; side < 2; ++side) {
      slopes.low[side] = -greatest_of_eight(is_there ? -slopes.low[side] : -far) - kSlack;
      slopes.high[side] = greatest_of_eight(is_there ? slopes.high[side] : -far) + kSlack;
    }
    return slopes;
  }

  void add_tiles(Slopes slopes, int64_t first, int rows, int width) {
    for (int left = 0; left < width; left += kTileSide) {
      const auto low = [&](int side) { return lane(slopes.low[side], left); };
      const auto high = [&](int side) { return lane(slopes.high[side], left); };
      const float spread = std::max(high(0) - low(0), high(1) - low(1)) + 2 * kSlack;
      if (!(spread < kWidest)) continue;
      for (int corner = 0; corner < 4; ++corner) {
        const int scout = 4 * tile_count_ + corner;
        directions_[slopes.axis][scout] = slopes.sign;
        directions_[(slopes.axis + 1) % 3][scout] = corner & 1 ? high(0) : low(0);
        directions_[(slopes.axis + 2) % 3][scout] = corner & 2 ? high(1) : low(1);
        spreads_[scout] = spread;
      }
      tiles_[tile_count_++] = {first + left, rows, std::min(kTileSide, width - left), slopes.axis};
    }
  }

  // Marches the scouts of the tiles at hand, and notes how deep all four of each have come.
  __attribute__((noinline)) void send(const Grid& grid, Aim aim, int64_t columns) {
    March& march = March::of_this_thread();
    Bundle& bundle = march.bundle();
    Grid wider = grid;  // a scout must see a brick even where that lies beyond the bounds
    for (int axis = 0; axis < 3; ++axis) {
      wider.map.box.low[axis] &= ~3;
      wider.map.box.high[axis] = (wider.map.box.high[axis] + 3) & ~3;
    }
    // The time at which the pyramid is so many cells wide. A scout takes 1 to cross an octet.
    const auto time_at = [&](float width, int vector) {
      return width / 2 / load(spreads_ + vector * kLanes);
    };
    const Stage stage = march.admit(wider, MarchOptions{}, 4 * tile_count_, [&](int vector) {
      for (int axis = 0; axis < 3; ++axis)
        aim.direction[axis] = load(directions_[axis] + vector * kLanes);
      aim.range = 2 * time_at(4, vector);
      return start_ray(aim, /*range_is_fraction=*/true);
    });
    for (int vector = 0; vector < stage.count; ++vector) {
      bundle.floats(Bundle::kCoarse, vector) = time_at(1, vector) - 1;
      bundle.floats(Bundle::kCoarser, vector) = time_at(2, vector) - 1;
    }
    march.scout(stage);
    for (int vector = 0; vector < stage.count; ++vector) {
      const Mask halted = bundle.status(vector) == Bundle::kHalted;
      const Float time = halted ? bundle.floats(Bundle::kTime, vector) : time_at(4, vector);
      store(reinterpret_cast<int32_t*>(depths_) + vector * kLanes,
            bits_of(2 * (1 - kSlack) * time));
    }
    note_head_starts(columns);
  }

  void note_head_starts(int64_t columns) {
    for (int number = 0; number < tile_count_; ++number) {
      const auto [first, rows, width, axis] = tiles_[number];
      const float* depths = depths_ + 4 * number;
      const float head_start = head_start_of(*std::min_element(depths, depths + 4), axis);
      for (int row = 0; row < rows; ++row) {
        float* const own = &head_starts_[first + row * columns];
        width == kTileSide ? std::fill_n(own, kTileSide, head_start)
                           : std::fill_n(own, width, head_start);
      }
    }
    tile_count_ = 0;
  }

  std::vector<float> head_starts_;
  Tile tiles_[kMostTiles];
  int tile_count_ = 0;
  float directions_[3][kBundleRays] = {}, spreads_[kBundleRays] = {}, depths_[kBundleRays] = {};
};

}  // namespace voxjax
