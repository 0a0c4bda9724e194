// Counts a scan's beams in bricks of 8 x 8 x 8 cells, which are made as beams come to them.
// pipelines/scenes/tracing.py does the same in NumPy.
#pragma once

#include <atomic>
#include <unordered_map>
#include <utility>

#include "declared.h"
#include "scans/beams.h"

namespace voxjax {

constexpr int kScanBrickCells = 512;

// What the threads that trace one scan share.
struct SparseScan {
  static constexpr int64_t kLongest = 1 << 16;  // cells

  const declared::TraceScan given;
  std::atomic<int32_t> used_slots = 0;
  std::atomic<bool> has_too_long_beam = false;

  bool has_failed() const { return has_too_long_beam || used_slots > given.slots; }
};

// One thread's counts. It takes slots of its own, so a brick may have one for each thread.
//
// Cells are counted so that the sensor lies in the brick at `kMiddle`. A cell's *code* holds the
// low 8 bits of each axis, and its *tag* the rest. The code finds the brick in a cache.
class BrickCounter {
 public:
  static constexpr int64_t kBeamsAtOnce = 64;

  explicit BrickCounter(SparseScan& scan) : scan_(scan), counts_(scan.given.out.passed.data) {
    for (int axis = 0; axis < 3; ++axis) {
      const double origin = origin_[axis] = scan.given.origin.data[axis];
      shift_[axis] = kMiddle - 8 * std::floor(origin / 8);
      first_[axis] = int32_t(std::floor(origin) + shift_[axis]);
      from_[axis] = origin - std::floor(origin);
    }
  }

  // Each step is a loop of its own, so that the processor works on several beams at once.
  VOXJAX_FLATTEN void trace(int64_t first, int64_t end) {
    int32_t* const ends = scan_.given.out.ends.data;
    Beam beams[kBeamsAtOnce];
    int32_t last_places[kBeamsAtOnce], count = 0;
    for (int64_t number = first; number < end; ++number) {
      const Beam& beam = beams[count];
      const Outcome outcome = aim(scan_.given.points.data + 3 * number, beams[count]);
      ends[number] = -1;
      if (outcome == kSkipped) continue;
      last_places[count] = place_of(beam[0].last(), beam[1].last(), beam[2].last());
      ends[number] = outcome == kHit ? last_places[count] : -1;
      ++count;
    }
    for (int n = 0; n < count; ++n) queue_cells(beams[n]);
    count_queued();
    if (count) counts_[place_of(first_[0], first_[1], first_[2])] += count;
    // A beam enters its last cell, but does not pass it.
    for (int n = 0; n < count; ++n) counts_[last_places[n]] -= counts_[last_places[n]] > 0;
  }

 private:
  static constexpr int32_t kMiddle = 1 << 17, kQueue = 1024;
  static constexpr int32_t kRoom = kQueue + 2 * SparseScan::kLongest;  // for one more beam

  enum Outcome { kSkipped, kCut, kHit };

  struct CachedBrick {
    int32_t tag = -1;
    int32_t shift;  // from a cell's code to its place among the counts
  };

  template <typename Integer>
  static Integer code_of(Integer x, Integer y, Integer z) {
    const Integer brick = (x & 0xF8) << 16 | (y & 0xF8) << 11 | (z & 0xF8) << 6;
    return brick | (x & 7) << 6 | (y & 7) << 3 | (z & 7);
  }

  template <typename Integer>
  static Integer tag_of(Integer x, Integer y, Integer z) {
    return (x >> 8) << 20 | (y >> 8) << 10 | z >> 8;
  }

  // Within OctoMap's reach a coordinate is a float, as it is there.
  double in_cells(double coordinate) const {
    const double scale = scan_.given.scale.data[0];
    return (std::abs(coordinate * scale) < 0x1p15 ? float(coordinate) : coordinate) * scale;
  }

  Outcome aim(const double* point, Beam& beam) {
    const double end[] = {in_cells(point[0]), in_cells(point[1]), in_cells(point[2])};
    const double way[] = {end[0] - origin_[0], end[1] - origin_[1], end[2] - origin_[2]};
    const double square = way[0] * way[0] + way[1] * way[1] + way[2] * way[2];
    if (!(square > 0 && square < INFINITY)) return kSkipped;
    const double reach = scan_.given.reach.data[0];
    if (std::min(square, reach * reach) > SparseScan::kLongest * SparseScan::kLongest) {
      scan_.has_too_long_beam = true;
      return kSkipped;
    }
    const bool is_cut = square > reach * reach;
    const double share = is_cut ? reach / std::sqrt(square) : 1;
    VOXJAX_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const double place = is_cut ? origin_[axis] + way[axis] * share : end[axis];
      const double cell = std::floor(place);
      beam[axis] =
          BeamAxis::between(first_[axis], from_[axis], int32_t(cell + shift_[axis]), place - cell);
    }
    return is_cut ? kCut : kHit;
  }

  // Cells wait in a queue, so that one long loop counts them, with no branch that is hard to guess.
  void queue_cells(const Beam& beam) {
    int32_t queued = queued_;
    const auto enter = [&](const Ints& cells, int count) {
      store(codes_ + queued, code_of(cells[0], cells[1], cells[2]));
      store(tags_ + queued, tag_of(cells[0], cells[1], cells[2]));
      queued += count;
    };
    cross_planes<0>(beam, 1, beam[0].steps, enter);
    cross_planes<1>(beam, 1, beam[1].steps, enter);
    cross_planes<2>(beam, 1, beam[2].steps, enter);
    queued_ = queued;
    if (queued >= kQueue) count_queued();
  }

  [[gnu::noinline]] void count_queued() {
    int32_t* const counts = counts_;
    const int64_t queued = std::exchange(queued_, 0);
#pragma GCC unroll 4
    for (int64_t n = 0; n < queued; ++n) ++counts[place_of(codes_[n], tags_[n])];
  }

  int32_t place_of(int32_t x, int32_t y, int32_t z) {
    return place_of(code_of(x, y, z), tag_of(x, y, z));
  }

  uint32_t place_of(uint32_t code, int32_t tag) {
    CachedBrick& cached = cache_[code >> 9];
    if (cached.tag != tag) [[unlikely]] {
      cached = {tag, (slot_of(code >> 9, tag) - int32_t(code >> 9)) * kScanBrickCells};
    }
    return code + cached.shift;
  }

  // Once the slots are used up, the scan has failed, and the first serves for all further bricks.
  [[gnu::noinline]] int32_t slot_of(int32_t low_bits, int32_t tag) {
    const auto [entry, is_new] = slots_.try_emplace(int64_t{tag} << 15 | low_bits, 0);
    if (!is_new) return entry->second;
    const int32_t slot = scan_.used_slots++;
    if (slot >= scan_.given.slots) return 0;
    std::fill_n(counts_ + slot * kScanBrickCells, kScanBrickCells, 0);
    for (int axis = 0; axis < 3; ++axis) {
      const int32_t brick =
          (tag >> 10 * (2 - axis) & 1023) << 5 | (low_bits >> 5 * (2 - axis) & 31);
      scan_.given.out.keys.data[3 * slot + axis] = brick - kMiddle / 8;
    }
    return entry->second = slot;
  }

  SparseScan& scan_;
  int32_t* const counts_;
  double origin_[3], shift_[3], from_[3];
  int32_t first_[3], queued_ = 0;
  int32_t codes_[kRoom], tags_[kRoom];
  CachedBrick cache_[1 << 15];
  std::unordered_map<int64_t, int32_t> slots_;
};

}  // namespace voxjax
