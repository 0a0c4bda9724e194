// Finds the first of many boxes that a sweep meets. jaxcore/movers/sweeps.py has its portable twin.
#pragma once

#include <vector>

#include "movers/sweeps.h"

namespace voxjax {

// Its corners are measured from the low corner of `base`, the cell of its middle.
struct TargetBox {
  FourInts base;
  Four low, high;
  int32_t number, entity;
};

struct BoxContact {
  float time = kNever;
  int32_t number = -1;
  Four normal{};
};

// Boxes in buckets, by the cube of space that their middles lie in.
class Crowd {
 public:
  explicit Crowd(const std::vector<TargetBox>& boxes) : boxes_(boxes.size()) {
    if (boxes.empty()) return;
    lowest_ = highest_ = boxes[0].base;
    for (const TargetBox& box : boxes) {
      lowest_ = lesser(lowest_, box.base), highest_ = greater(highest_, box.base);
      widest_ = greater(widest_, (box.high - box.low) / 2);
    }
    while (cube_bits_ < 30 && float(1 << cube_bits_) < 2 * longest_of(widest_)) ++cube_bits_;

    mask_ = std::bit_ceil(2 * boxes.size()) - 1;
    starts_.assign(size_t{mask_} + 2, 0);
    for (const TargetBox& box : boxes) ++starts_[bucket_of(box.base >> cube_bits_)];
    for (size_t bucket = 1; bucket < starts_.size(); ++bucket)
      starts_[bucket] += starts_[bucket - 1];
    for (const TargetBox& box : boxes) boxes_[--starts_[bucket_of(box.base >> cube_bits_)]] = box;
  }

  // These ask for the memory of a sweep that will come soon: first its bucket, later its boxes.
  void expect_bucket(FourInts cell) const {
    if (!boxes_.empty()) __builtin_prefetch(&starts_[bucket_of(cell >> cube_bits_)]);
  }
  void expect_boxes(FourInts cell) const {
    if (!boxes_.empty()) __builtin_prefetch(boxes_.data() + starts_[bucket_of(cell >> cube_bits_)]);
  }

  BoxContact first_met(const Sweep& sweep, int32_t passed_entity) const {
    BoxContact first;
    if (boxes_.empty()) return first;
    const auto meet = [&](const TargetBox& box) {
      if (box.entity != passed_entity) meet_box(sweep, box, first);
    };
    const Four reach = widest_ + sweep.half + sweep.skin;
    const float side = 1 << cube_bits_;
    const Stretches stretches(sweep, floats_of(lowest_ - sweep.base) - reach - 1,
                              floats_of(highest_ - sweep.base) + reach + 2, side);
    const float across = 2 + 2 * longest_of(reach) / side;
    if (stretches.count * across * across * across > boxes_.size()) {
      std::for_each(boxes_.begin(), boxes_.end(), meet);
      return first;
    }
    for (int32_t number = 0; number < stretches.count; ++number) {
      const float end = stretches.time(number + 1);
      const auto [low, high] = sweep.cells_between(stretches.time(number), end, reach);
      for_each_in(greater(low, lowest_), lesser(high - 1, highest_), meet);
      if (first.time < end) break;
    }
    return first;
  }

 private:
  // Cubes that follow along z have buckets that follow. Those that clash only bring more boxes.
  uint32_t bucket_of(FourInts cube) const {
    const uint32_t row = uint32_t(cube[0]) * 0x9E3779B1u + uint32_t(cube[1]) * 0x85EBCA77u;
    return ((row >> 7) + uint32_t(cube[2])) & mask_;
  }

  // Visits at least the boxes whose middles are in the cells from `low` to `high`, both included.
  template <typename Visit>
  void for_each_in(FourInts low, FourInts high, Visit&& visit) const {
    if (axes_of(low > high)) return;
    const FourInts first = low >> cube_bits_, last = high >> cube_bits_;
    for (int32_t x = first[0]; x <= last[0]; ++x) {
      for (int32_t y = first[1]; y <= last[1]; ++y) {
        for (int32_t z = first[2]; z <= last[2]; ++z) {
          const uint32_t bucket = bucket_of(FourInts{x, y, z});
          for (uint32_t n = starts_[bucket]; n < starts_[bucket + 1]; ++n) visit(boxes_[n]);
        }
      }
    }
  }

  static void meet_box(const Sweep& sweep, const TargetBox& box, BoxContact& first) {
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

  std::vector<TargetBox> boxes_;
  std::vector<uint32_t> starts_;  // of each bucket's boxes, and then their end
  FourInts lowest_{}, highest_{};
  Four widest_{};  // half of the largest size
  int cube_bits_ = 3;
  uint32_t mask_ = 0;
};

}  // namespace voxjax
