// The kernels of scans on the CPU.

#include <numeric>
#include <span>
#include <vector>

#include "call.h"
#include "scans/dense.h"
#include "scans/sparse.h"

namespace voxjax {
namespace {

constexpr int32_t kWasHit = INT32_MIN;                   // a flag on a count
constexpr int64_t kTaskBeams = 2048, kMostCounters = 4;  // each counter has bricks of its own

// Returns a half of the grid for each bit of `number`, cut at the origin. Few beams cross those
// cuts, so threads that take a part each share neither counts nor much work.
Box part_of(const DenseScan& scan, int number, int cuts) {
  Box part = scan.whole_box();
  for (int axis = 0; axis < cuts; ++axis) {
    const int32_t cut = std::clamp(scan.origin_along(axis), 0, part.high[axis]);
    (number >> axis & 1 ? part.low : part.high)[axis] = cut;
  }
  return part;
}

VOXJAX_FLATTEN void trace_in(const DenseScan scan, const Box part) {
  for (int64_t beam = 0; beam < scan.beams(); ++beam) {
    scan.trace(beam, part, [](int32_t& count, int32_t amount) { count += amount; });
  }
}

// Calls `visit(place)` with each hit's place in `passed`.
template <typename Visit>
void for_each_hit(const declared::AddScan& given, Visit&& visit) {
  for (const int32_t end : std::span(given.ends.data, given.ends.size)) {
    if (0 <= end && end < given.out.passed.size) visit(uint32_t(end));
  }
}

// Counts the hits in the map, and flags them in `passed`. Each is a task of its own.
void add_hits(const declared::AddScan given, const Workers& workers) {
  const auto flag = [&](uint32_t end) { given.out.passed.data[end] |= kWasHit; };
  const auto count = [&](uint32_t end) {
    const int64_t row = given.rows.data[end / kScanBrickCells];
    int32_t& hits = given.out.hits.data[row * kScanBrickCells + end % kScanBrickCells];
    hits += hits < INT32_MAX;
  };
  workers.for_each(
      2, [&](int64_t task, int) { task ? for_each_hit(given, flag) : for_each_hit(given, count); });
}

int32_t saturating_sum(int32_t count, int32_t flagged) {
  return std::min<uint32_t>(uint32_t(count) + (flagged & ~kWasHit), INT32_MAX);
}

void merge_brick(int32_t* __restrict into, const int32_t* __restrict seen) {
  for (int cell = 0; cell < kScanBrickCells; ++cell) {
    into[cell] =
        saturating_sum(into[cell] & ~kWasHit, seen[cell]) | ((into[cell] | seen[cell]) & kWasHit);
  }
}

void update_brick(float* log_odds, int32_t* passes, const int32_t* seen,
                  const declared::LogOddsRule rule) {
  for (int cell = 0; cell < kScanBrickCells; cell += kLanes) {
    const Int flagged = load(seen + cell), count = flagged & ~kWasHit;
    const Float change = flagged < 0 ? splat(rule.hit) : flagged > 0 ? splat(rule.miss) : Float{};
    const Float sum = load(log_odds + cell) + change;
    store(reinterpret_cast<int32_t*>(log_odds + cell),
          bits_of(min(max(sum, splat(rule.least)), splat(rule.most))));
    store(passes + cell, min(load(passes + cell), INT32_MAX - count) + count);
  }
}

}  // namespace

void trace_beams(const Call& call) {
  call.for_each_world([&](int64_t world, const Workers& workers) {
    const auto given = declared::TraceBeams::of(call, world);
    const DenseScan scan(given);
    const int cuts = scan.beams() < 1024 ? 0 : std::bit_width(unsigned(workers.count(8))) - 1;
    std::fill_n(given.out.passed.data, given.out.passed.size, 0);
    std::fill_n(given.out.ends.data, scan.beams(), -1);
    workers.for_each(1 << cuts,
                     [&](int64_t part, int) { trace_in(scan, part_of(scan, part, cuts)); });
  });
}

void trace_scan(const Call& call) {
  SparseScan scan{declared::TraceScan::of(call)};
  const auto& given = scan.given;
  const int64_t beams = given.out.ends.size;
  require(given.points.size == 3 * beams && given.origin.size == 3 && given.scale.size == 1 &&
              given.reach.size == 1 && given.out.used_slots.size == 1,
          "one origin, scale and reach, and an end for each beam");
  require(0 < given.slots && given.slots <= 1 << 21 && given.out.keys.size == 3 * given.slots &&
              given.out.passed.size == given.slots * kScanBrickCells,
          "a key and counts for each slot");
  for (int axis = 0; axis < 3; ++axis) {
    require(std::abs(given.origin.data[axis]) < 0x1p52, "a finite origin");
  }
  require(given.reach.data[0] >= 0, "a reach that is not negative");
  std::atomic<int64_t> next_beam = 0;
  const int counters = call.workers.count(std::min(beams / kTaskBeams, kMostCounters));
  call.workers.for_each(counters, [&](int64_t, int) {
    const auto counter = std::make_unique<BrickCounter>(scan);
    for (int64_t first; (first = next_beam.fetch_add(kTaskBeams)) < beams;) {
      const int64_t end = std::min(first + kTaskBeams, beams);
      for (; first < end && !scan.has_failed(); first += BrickCounter::kBeamsAtOnce) {
        counter->trace(first, std::min(first + BrickCounter::kBeamsAtOnce, end));
      }
    }
  });
  given.out.used_slots.data[0] = scan.has_too_long_beam ? -1 : scan.used_slots.load();
}

// Adds one scan to the host's map, in one call so that no interrupt can part it. It uses up
// `passed`. `add_scan_in_numpy` in pipelines/scenes/bricks.py does the same.
void add_scan(const Call& call) {
  const auto given = declared::AddScan::of(call);
  const auto& out = given.out;
  const auto rule = Rows<float, declared::LogOddsRule>(given.rule, 1)[0];
  const int32_t* const rows = given.rows.data;
  require(given.passed.data == out.passed.data && given.log_odds.data == out.log_odds.data &&
              given.passes.data == out.passes.data && given.hits.data == out.hits.data,
          "to work in place");
  require(out.passed.size == given.rows.size * kScanBrickCells &&
              out.passes.size == out.log_odds.size && out.hits.size == out.log_odds.size,
          "counts for each cell");
  std::vector<int64_t> slots(given.rows.size);
  std::iota(slots.begin(), slots.end(), 0);
  std::sort(slots.begin(), slots.end(), [&](int64_t a, int64_t b) { return rows[a] < rows[b]; });
  require(slots.empty() ||
              (rows[slots.front()] >= 0 && rows[slots.back()] < out.hits.rows(kScanBrickCells)),
          "rows of the map");
  add_hits(given, call.workers);
  const auto counts_in = [&](int64_t n) { return out.passed.data + slots[n] * kScanBrickCells; };
  call.for_each_run(slots.size(), 256, [&](int64_t, int64_t first, int64_t end) {
    for (int64_t n = first; n < end; ++n) {
      const int64_t row = rows[slots[n]], start = row * kScanBrickCells;
      if (n > 0 && rows[slots[n - 1]] == row) continue;  // the first slot of a row takes all
      for (size_t next = n + 1; next < slots.size() && rows[slots[next]] == row; ++next) {
        merge_brick(counts_in(n), counts_in(next));
      }
      update_brick(out.log_odds.data + start, out.passes.data + start, counts_in(n), rule);
    }
  });
}

}  // namespace voxjax
