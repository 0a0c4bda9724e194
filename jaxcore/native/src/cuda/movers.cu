// The kernels of movers on a GPU, with a thread for each body.

#include "cuda/launch.h"
#include "movers/jobs.h"

namespace voxjax::cuda {
namespace {

template <typename Given, typename Job>
__global__ void __launch_bounds__(kRowThreads, 1) move(VOXJAX_BUFFERS buffers) {
  const auto given = own<Given>(buffers);
  const Job job(given);
  if (own_row() < job.rows()) job.run(Obstacles(given.grid), own_row());
}

template <typename Given, typename Job>
void move_all(const Stream& call) {
  const auto given = Given::of(call);
  Obstacles::check(given.grid);
  launch(move<Given, Job>, call, thread_for_each(Job(given).rows()));
}

// The boxes that are present, in a linked list for each bucket. Its scratch starts as zeros, so it
// counts boxes from 1, and keeps each bound as the greatest of numbers that are never negative.
class LinkedCrowd {
 public:
  __device__ explicit LinkedCrowd(const Buffers& buffers)
      : targets_(own<declared::SweepBoxes>(buffers).targets),
        scratch_(own<declared::SweepBoxesScratch>(buffers)) {}

  __device__ bool has(int64_t row) const {
    return row < targets_.count && targets_.are_present[row];
  }

  __device__ void measure(int32_t row) const {
    const TargetBox box = targets_[row];
    const Four half = greater(Four{}, box.half_size());
    for (int axis = 0; axis < 3; ++axis) {
      atomicMax(bound(kLowest + axis), kCoordinateLimit - box.base[axis]);
      atomicMax(bound(kHighest + axis), kCoordinateLimit + box.base[axis]);
      atomicMax(bound(kWidest + axis), bits_of(half[axis]));
    }
    atomicAdd(bound(kCount), 1);
  }

  // All boxes must have been measured.
  __device__ CrowdIndex index() const {
    CrowdBounds bounds = {{}, {}, {}, *bound(kCount)};
    for (int axis = 0; axis < 3; ++axis) {
      bounds.lowest[axis] = kCoordinateLimit - *bound(kLowest + axis);
      bounds.highest[axis] = *bound(kHighest + axis) - kCoordinateLimit;
      bounds.widest[axis] = float_of(*bound(kWidest + axis));
    }
    return CrowdIndex(bounds, 1u << (31 - __clz(int32_t(scratch_.heads.size))));
  }

  __device__ void link(int32_t row) const {
    int32_t* const head = scratch_.heads.data + index().bucket_of(targets_[row].base);
    scratch_.links.data[row] = atomicExch(head, row + 1);
  }

  template <typename Visit>
  VOXJAX_ANYWHERE void for_each(Visit&& visit) const {
    for (int32_t row = 0; row < targets_.count; ++row) {
      if (targets_.are_present[row]) visit(targets_[row]);
    }
  }

  template <typename Visit>
  VOXJAX_ANYWHERE void for_each_in(uint32_t bucket, Visit&& visit) const {
    for (int32_t next = scratch_.heads.data[bucket]; next; next = scratch_.links.data[next - 1]) {
      visit(targets_[next - 1]);
    }
  }

 private:
  enum Bound { kLowest, kHighest = 3, kWidest = 6, kCount = 9 };

  __device__ int32_t* bound(int which) const { return scratch_.bounds.data + which; }

  TargetRows targets_;
  declared::SweepBoxesScratch scratch_;
};

__global__ void measure_boxes(VOXJAX_BUFFERS buffers) {
  if (const LinkedCrowd crowd(buffers); crowd.has(own_row())) crowd.measure(own_row());
}

__global__ void link_boxes(VOXJAX_BUFFERS buffers) {
  if (const LinkedCrowd crowd(buffers); crowd.has(own_row())) crowd.link(own_row());
}

__global__ void __launch_bounds__(kRowThreads, 1) meet_boxes(VOXJAX_BUFFERS buffers) {
  const BoxSweepJob job(own<declared::SweepBoxes>(buffers));
  const LinkedCrowd crowd(buffers);
  if (own_row() < job.rows()) job.run(crowd.index(), crowd, own_row());
}

}  // namespace

void first_overlaps(const Stream& call) { move_all<declared::FirstOverlaps, OverlapJob>(call); }

void step_players(const Stream& call) { move_all<declared::StepPlayers, PlayerJob>(call); }

void sweep_blocks(const Stream& call) { move_all<declared::SweepBlocks, BlockSweepJob>(call); }

void sweep_boxes(const Stream& call) {
  const auto given = declared::SweepBoxes::of(call);
  const auto scratch = declared::SweepBoxesScratch::of(call);
  const Blocks boxes = thread_for_each(TargetRows(given.targets).count);
  clear(call, scratch.bounds), clear(call, scratch.heads);
  launch(measure_boxes, call, boxes);
  launch(link_boxes, call, boxes);
  launch(meet_boxes, call, thread_for_each(BoxSweepJob(given).rows()));
}

}  // namespace voxjax::cuda
