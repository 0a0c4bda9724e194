// The kernels of rays on a GPU: first hits, sums along rays, and counts of the cells that they
// pass.

#include "cuda/casting.h"
#include "rays/sensor.h"
#include "rays/tallies.h"

namespace voxjax::cuda {
namespace {

template <typename Given, typename Rays>
void find_first_hits(const Stream& call) {
  const Rays job(Given::of(call));
  launch(job.meets_only_cubes() ? cast_through_cubes<Given, Rays> : cast<Given, Rays>, call,
         thread_for_each(job.rays()));
}

// The jobs are compiled for the host too, where they only check sizes.
template <typename Value>
VOXJAX_ANYWHERE void add_atomically([[maybe_unused]] Value* total, [[maybe_unused]] Value amount) {
#if defined(__CUDA_ARCH__) || !defined(__NVCC__)
  atomicAdd(total, amount);
#endif
}

// One ray's lengths. All rays add to a few totals, so each first joins its stays in one kind of
// block.
class RunLengths {
 public:
  VOXJAX_ANYWHERE explicit RunLengths(Span<int32_t> totals)
      : totals_(reinterpret_cast<double*>(totals.data)) {}

  VOXJAX_ANYWHERE void add(int32_t id, float length) {
    if (id != id_) flush();
    id_ = id, length_ += length;
  }

  VOXJAX_ANYWHERE void flush() {
    if (length_ != 0) add_atomically(totals_ + id_, length_);
    length_ = 0;
  }

 private:
  double* totals_;
  int32_t id_ = 0;
  double length_ = 0;
};

__global__ void __launch_bounds__(kRowThreads, 1) add_lengths(VOXJAX_BUFFERS buffers) {
  RunLengths lengths(own<declared::LengthsByBlockScratch>(buffers).totals);
  cast_own_ray<false>(LengthJob(own<declared::LengthsByBlock>(buffers), lengths));
  lengths.flush();
}

__global__ void round_lengths(VOXJAX_BUFFERS buffers) {
  const Span<float> lengths = own<declared::LengthsByBlock>(buffers).out.lengths;
  const Span<int32_t> totals = own<declared::LengthsByBlockScratch>(buffers).totals;
  if (own_row() < lengths.size)
    lengths.data[own_row()] = reinterpret_cast<double*>(totals.data)[own_row()];
}

struct AtomicCounts {
  declared::CountCellsResults out;

  VOXJAX_ANYWHERE void add(int32_t place, bool) const {
    const int32_t cells = out.passed.size;
    add_atomically(place < cells ? out.passed.data + place : out.ended.data + (place - cells), 1);
  }
};

__global__ void __launch_bounds__(kRowThreads, 1) add_counts(VOXJAX_BUFFERS buffers) {
  const auto given = own<declared::CountCells>(buffers);
  const AtomicCounts counts = {given.out};
  cast_own_ray<true>(CountJob(given, counts));
}

}  // namespace

void cast_rays(const Stream& call) { find_first_hits<declared::CastRays, Job>(call); }

void sense(const Stream& call) { find_first_hits<declared::Sense, SensorJob>(call); }

// Sums stop at nothing, and so meet no shape.
void sum_along_rays(const Stream& call) {
  const SumJob job(declared::SumAlongRays::of(call));
  launch(cast_through_cubes<declared::SumAlongRays, SumJob>, call, thread_for_each(job.rays()));
}

void lengths_by_block(const Stream& call) {
  const auto given = declared::LengthsByBlock::of(call);
  const Span<int32_t> totals = declared::LengthsByBlockScratch::of(call).totals;
  RunLengths unused(totals);
  const LengthJob job(given, unused);
  clear(call, totals);
  launch(add_lengths, call, thread_for_each(job.rays()));
  launch(round_lengths, call, thread_for_each(given.out.lengths.size));
}

void count_cells(const Stream& call) {
  const auto given = declared::CountCells::of(call);
  const AtomicCounts counts = {given.out};
  const CountJob job(given, counts);
  clear(call, given.out.passed), clear(call, given.out.ended);
  launch(add_counts, call, thread_for_each(job.rays()));
}

}  // namespace voxjax::cuda
