// The kernels of movers on the CPU.

#include <numeric>
#include <vector>

#include "call.h"
#include "movers/jobs.h"

namespace voxjax {
namespace {

constexpr int64_t kTaskBodies = 512;
// Sweeps come in any order, so the memory of those this far ahead is asked for early.
constexpr int64_t kLookahead = 8;

template <typename Job, typename Given>
VOXJAX_FLATTEN void run_rows(const Given& given, int64_t first, int64_t end) {
  const Job job(given);
  const Obstacles obstacles(given.grid);
  for (int64_t row = first; row < end; ++row) job.run(obstacles, row);
}

template <typename Given, typename Job>
void run_all(const Call& call, int64_t task_rows) {
  call.for_each_run(Job(Given::of(call)).rows(), task_rows,
                    [&](int64_t world, int64_t first, int64_t end) {
                      run_rows<Job>(Given::of(call, world), first, end);
                    });
}

// The boxes that are present, sorted by their buckets.
class Crowd {
 public:
  explicit Crowd(const TargetRows& targets) : Crowd(present_in(targets)) {}

  const CrowdIndex& index() const { return index_; }

  // These ask for the memory of a sweep that will come soon: first its bucket, later its boxes.
  void expect_bucket(FourInts cell) const { __builtin_prefetch(&starts_[index_.bucket_of(cell)]); }
  void expect_boxes(FourInts cell) const {
    __builtin_prefetch(boxes_.data() + starts_[index_.bucket_of(cell)]);
  }

  template <typename Visit>
  void for_each(Visit&& visit) const {
    std::for_each(boxes_.begin(), boxes_.end(), visit);
  }

  template <typename Visit>
  void for_each_in(uint32_t bucket, Visit&& visit) const {
    for (uint32_t n = starts_[bucket]; n < starts_[bucket + 1]; ++n) visit(boxes_[n]);
  }

 private:
  explicit Crowd(const std::vector<TargetBox>& boxes)
      : boxes_(boxes.size()),
        starts_(std::bit_ceil(2 * boxes.size()) + 1),
        index_(bounds_of(boxes), starts_.size() - 1) {
    for (const TargetBox& box : boxes) ++starts_[index_.bucket_of(box.base)];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (const TargetBox& box : boxes) boxes_[--starts_[index_.bucket_of(box.base)]] = box;
  }

  static std::vector<TargetBox> present_in(const TargetRows& targets) {
    std::vector<TargetBox> boxes;
    boxes.reserve(targets.count);
    for (int32_t row = 0; row < targets.count; ++row) {
      if (targets.are_present[row]) boxes.push_back(targets[row]);
    }
    return boxes;
  }

  static CrowdBounds bounds_of(const std::vector<TargetBox>& boxes) {
    if (boxes.empty()) return {FourInts{}, FourInts{}, Four{}, 0};
    CrowdBounds bounds = {boxes[0].base, boxes[0].base, Four{}, int32_t(boxes.size())};
    for (const TargetBox& box : boxes) {
      bounds.lowest = lesser(bounds.lowest, box.base);
      bounds.highest = greater(bounds.highest, box.base);
      bounds.widest = greater(bounds.widest, box.half_size());
    }
    return bounds;
  }

  std::vector<TargetBox> boxes_;
  std::vector<uint32_t> starts_;  // of each bucket's boxes, and then their end
  CrowdIndex index_;
};

}  // namespace

void first_overlaps(const Call& call) {
  run_all<declared::FirstOverlaps, OverlapJob>(call, 2 * kTaskBodies);
}

void step_players(const Call& call) {
  run_all<declared::StepPlayers, PlayerJob>(call, kTaskBodies);
}

void sweep_blocks(const Call& call) {
  const int64_t count = declared::SweepBlocks::of(call).out.time.size;
  call.for_each_run(count, 2 * kTaskBodies, [&](int64_t world, int64_t first, int64_t end) {
    const auto given = declared::SweepBlocks::of(call, world);
    const Obstacles obstacles(given.grid);
    const BlockSweepJob job(given);
    const SweepRows& sweeps = job.sweeps();
    for (int64_t row = first; row < end; ++row) {
      if (const int64_t soon = row + kLookahead; soon < end && sweeps.wanted[soon]) {
        const auto [low, high] = sweeps[soon].cells_between(0, 1, four_of(sweeps.halves[soon]));
        obstacles.expect(low, high);
      }
      job.run(obstacles, row);
    }
  });
}

void sweep_boxes(const Call& call) {
  call.for_each_world([&](int64_t world, const Workers& workers) {
    const auto given = declared::SweepBoxes::of(call, world);
    const Crowd crowd(TargetRows{given.targets});
    const BoxSweepJob job(given);
    const int64_t count = job.rows();
    workers.for_each((count + kTaskBodies - 1) / kTaskBodies, [&](int64_t task, int) {
      const int64_t end = std::min((task + 1) * kTaskBodies, count);
      for (int64_t row = task * kTaskBodies; row < end; ++row) {
        crowd.expect_bucket(job.sweeps().base_at(std::min(row + 2 * kLookahead, count - 1)));
        crowd.expect_boxes(job.sweeps().base_at(std::min(row + kLookahead, count - 1)));
        job.run(crowd.index(), crowd, row);
      }
    });
  });
}

}  // namespace voxjax
