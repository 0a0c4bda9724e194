// The kernel of scans on a GPU, with a thread for each beam.

#include "cuda/launch.h"
#include "scans/dense.h"

namespace voxjax::cuda {

static __global__ void __launch_bounds__(kRowThreads, 1) trace_beam(VOXJAX_BUFFERS buffers) {
  const auto given = own<declared::TraceBeams>(buffers);
  const DenseScan scan(given);
  if (own_row() >= scan.beams()) return;
  given.out.ends.data[own_row()] = -1;
  scan.trace(own_row(), scan.whole_box(),
             [](int32_t& count, int32_t amount) { atomicAdd(&count, amount); });
}

void trace_beams(const Stream& call) {
  const auto given = declared::TraceBeams::of(call);
  const DenseScan scan(given);
  clear(call, given.out.passed);
  launch(trace_beam, call, thread_for_each(scan.beams()));
}

}  // namespace voxjax::cuda
