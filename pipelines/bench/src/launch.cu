// The baseline walk, with a GPU thread for each ray.

#include "cuda/launch.h"
#include "plain.h"

namespace voxjax::cuda {

static __global__ void walk(Buffers, const __grid_constant__ PlainWalk rays) {
  if (own_row() < rays.rays()) rays.cast(own_row());
}

void walk_plainly(const Stream& call) {
  const auto rays = PlainWalk::of(call);
  launch(walk, call, thread_for_each(rays.rays()), rays);
}

}  // namespace voxjax::cuda
