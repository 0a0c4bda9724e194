// Finds the first of many boxes that a sweep meets. jaxcore/movers/sweeps.py has its portable twin.
#pragma once

#include "movers/sweeps.h"

namespace voxjax {

// Its corners are measured from the low corner of `base`, the cell of its middle.
struct TargetBox {
  FourInts base;
  Four low, high;
  int32_t number, entity;

  VOXJAX_ANYWHERE Four half_size() const { return (high - low) / 2; }
};

struct BoxContact {
  float time = kNever;
  int32_t number = -1;
  Four normal{};
};

// What the buckets of a crowd of boxes are sized by.
struct CrowdBounds {
  FourInts lowest, highest;  // of the boxes' middles
  Four widest;               // half of the largest size
  int32_t count;
};

// Finds boxes by the cube of space that their middles lie in. Cubes hash to buckets.
class CrowdIndex {
 public:
  VOXJAX_ANYWHERE CrowdIndex(const CrowdBounds& bounds, uint32_t buckets)
      : lowest_(bounds.lowest),
        highest_(bounds.highest),
        widest_(bounds.widest),
        count_(bounds.count),
        mask_(buckets - 1) {
    while (cube_bits_ < 30 && float(1 << cube_bits_) < 2 * longest_of(widest_)) ++cube_bits_;
  }

  VOXJAX_ANYWHERE uint32_t bucket_of(FourInts cell) const {
    return bucket_of_cube(cell >> cube_bits_);
  }

  // `boxes` has `for_each(visit)` and `for_each_in(bucket, visit)`, which may take any order.
  template <typename Boxes>
  VOXJAX_ANYWHERE BoxContact first_met(const Boxes& boxes, const Sweep& sweep,
                                       int32_t passed_entity) const {
    BoxContact first;
    if (count_ == 0) return first;
    const auto meet = [&](const TargetBox& box) {
      if (box.entity != passed_entity) meet_box(sweep, box, first);
    };
    const Four reach = widest_ + sweep.half + sweep.skin;
    const float side = 1 << cube_bits_;
    const Stretches stretches(sweep, floats_of(lowest_ - sweep.base) - reach - 1,
                              floats_of(highest_ - sweep.base) + reach + 2, side);
    const float across = 2 + 2 * longest_of(reach) / side;
    if (stretches.count * across * across * across > count_) {
      boxes.for_each(meet);
      return first;
    }
    for (int32_t number = 0; number < stretches.count; ++number) {
      const float end = stretches.time(number + 1);
      const auto [low, high] = sweep.cells_between(stretches.time(number), end, reach);
      for_each_bucket(greater(low, lowest_), lesser(high - 1, highest_),
                      [&](uint32_t bucket) { boxes.for_each_in(bucket, meet); });
      if (first.time < end) break;
    }
    return first;
  }

 private:
  // Cubes that follow along z have buckets that follow. Those that clash only bring more boxes.
  VOXJAX_ANYWHERE uint32_t bucket_of_cube(FourInts cube) const {
    const uint32_t row = uint32_t(cube[0]) * 0x9E3779B1u + uint32_t(cube[1]) * 0x85EBCA77u;
    return ((row >> 7) + uint32_t(cube[2])) & mask_;
  }

  // Visits the buckets of the cells from `low` to `high`, both included.
  template <typename Visit>
  VOXJAX_ANYWHERE void for_each_bucket(FourInts low, FourInts high, Visit&& visit) const {
    if (axes_of(low > high)) return;
    const FourInts first = low >> cube_bits_, last = high >> cube_bits_;
    for (int32_t x = first[0]; x <= last[0]; ++x) {
      for (int32_t y = first[1]; y <= last[1]; ++y) {
        for (int32_t z = first[2]; z <= last[2]; ++z) visit(bucket_of_cube(FourInts{x, y, z}));
      }
    }
  }

  VOXJAX_ANYWHERE static void meet_box(const Sweep& sweep, const TargetBox& box,
                                       BoxContact& first) {
    const Four corner = floats_of(box.base - sweep.base) - sweep.middle;
    const Four low = corner + box.low - sweep.half, high = corner + box.high + sweep.half;
    if (axes_of((low > greater(sweep.move, Four{})) | (high < lesser(sweep.move, Four{})))) return;
    Passage passage;
    passage.narrow_to_box(low, high, sweep.move, 0);
    const float time = passage.time();
    if (time < first.time || (time == first.time && box.number < first.number)) {
      first = {time, box.number, passage.normal};
    }
  }

  FourInts lowest_, highest_;
  Four widest_;
  int32_t count_;
  uint32_t mask_;  // the number of buckets is a power of two
  int cube_bits_ = 3;
};

}  // namespace voxjax
