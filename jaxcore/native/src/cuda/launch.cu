// The CUDA kernels. All of their logic is in headers that the scalar back end runs too.

#include "cuda/each_ray.h"
#include "cuda/launch.h"
#include "rays/single.h"

namespace voxjax {
namespace {

// A grid constant is read where it is. Otherwise each thread would work on a copy in its stack.
__global__ void cast_rays(const __grid_constant__ Job job) {
  if (own_ray() < job.rays()) cast_ray(job, job.grid(), own_ray());
}

}  // namespace

void launch(cudaStream_t stream, const Job& job) { launch_for_each_ray(cast_rays, stream, job); }

}  // namespace voxjax
