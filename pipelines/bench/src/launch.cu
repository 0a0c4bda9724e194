// The baseline walk, with a GPU thread for each ray.

#include "cuda/each_ray.h"
#include "plain.h"

namespace voxjax {

static __global__ void walk_plainly(const __grid_constant__ PlainWalk walk) {
  if (own_ray() < walk.rays()) walk.cast(own_ray());
}

void launch(cudaStream_t stream, const PlainWalk& walk) {
  launch_for_each_ray(walk_plainly, stream, walk);
}

}  // namespace voxjax
