// A bundle of rays that march together, with an array for each of their fields.
//
// A ray that stops stays in its lane, frozen. Once too many lanes are idle, the rays that go on are
// packed into fewer vectors further along the same arrays, and their results are spread back when
// they are done. Both keep the rays' order, so no ray is ever moved on its own.
#pragma once

#include <cstddef>

#include "rays/job.h"

namespace voxjax {

constexpr int kBundleRays = kLanes == 16 ? 1024 : 512;  // wider vectors need more to stay full
constexpr int kBundleVectors = kBundleRays / kLanes;

// Some consecutive vectors of a bundle's arrays.
struct Stage {
  int first, count;

  int end() const { return first + count; }
};

class Bundle {
 public:
  // What a ray is doing, in the lowest bits of its state. Once it has ended, its id is above them.
  static constexpr int32_t kMarching = 0, kHalted = 1, kSpent = 2, kEnded = 3, kStatusBits = 3;
  static constexpr int32_t kEntered = 4;  // it has been in a loaded cell
  static constexpr int kIdShift = 8;

  // The fields that never change come first, and last those that only an inspection changes.
  enum Field {
    kBase,
    kOffset = kBase + 3,
    kSpeed = kOffset + 3,
    kLimit = kSpeed + 3,
    kCell,
    kTime = kCell + 3,
    kState,
    kFace,
    kSum = kFace,
    kFilled,
    kFields,
    kCoarse = kSum,  // of scouts
    kCoarser = kFilled
  };

  Int& ints(int field, int vector) { return fields_[field][vector]; }
  Float& floats(int field, int vector) { return reinterpret_cast<Float&>(ints(field, vector)); }
  Int status(int vector) { return ints(kState, vector) & kStatusBits; }

  RunningSum sum(int vector) { return {floats(kSum, vector), floats(kFilled, vector)}; }

  Ints cell(int vector) {
    return {ints(kCell, vector), ints(kCell + 1, vector), ints(kCell + 2, vector)};
  }

  Axes axes(int vector) {
    const auto axis = [&](int n) {
      return Axis{ints(kBase + n, vector), floats(kOffset + n, vector), floats(kSpeed + n, vector)};
    };
    return {axis(0), axis(1), axis(2)};
  }

  void set_axes(int vector, const Axes& axes) {
    for (int n = 0; n < 3; ++n) {
      ints(kBase + n, vector) = axes[n].base;
      floats(kOffset + n, vector) = axes[n].offset;
      floats(kSpeed + n, vector) = axes[n].speed;
    }
  }

  void move(int vector, Mask moves, const Ints& cell, Float time) {
    for (int n = 0; n < 3; ++n) ints(kCell + n, vector) = moves ? cell[n] : ints(kCell + n, vector);
    floats(kTime, vector) = moves ? time : floats(kTime, vector);
  }

  // Whether packing so many rays is worth it, given the vectors that they are spread over.
  static bool is_sparse(int rays, int vectors) {
    return kLanes > 1 && vectors > 1 && 8 * ((rays + kLanes - 1) / kLanes) <= 4 * vectors;
  }

  // Packs the marching rays behind `stage`, calls `run` with the stage that they then make, and
  // spreads their results back. Only the fields before `kEnd` go along.
  template <int kEnd, typename Run>
  void run_packed(Stage stage, Run&& run) {
    const int start = stage.end() * kLanes;
    int next = start;
    for (int vector = stage.first; vector < stage.end(); ++vector) {
      const LaneChoice marching(status(vector) == kMarching);
      if (!marching.count) continue;
#pragma GCC unroll 20
      for (int field = 0; field < kEnd; ++field) {
        store(lanes(field) + next, marching.compress(ints(field, vector)));
      }
      next += marching.count;
    }
    store(lanes(kState) + next, splat(kSpent));
    run(Stage{stage.end(), (next - start + kLanes - 1) / kLanes});
    next = start;
    for (int vector = stage.first; vector < stage.end(); ++vector) {
      const LaneChoice marching(status(vector) == kMarching);
      if (!marching.count) continue;
#pragma GCC unroll 20
      for (int field = kCell; field < kEnd; ++field) {
        ints(field, vector) = marching.expand(load(lanes(field) + next), ints(field, vector));
      }
      next += marching.count;
    }
  }

 private:
  // Each stage is at most half of the one before. The odd length keeps the fields' arrays from
  // competing for the same lines of the cache.
  static constexpr int kVectors = 2 * kBundleVectors + 64 / kLanes + 2;

  int32_t* lanes(int field) { return reinterpret_cast<int32_t*>(fields_[field]); }

  Int fields_[kFields][kVectors] = {};
};

}  // namespace voxjax
