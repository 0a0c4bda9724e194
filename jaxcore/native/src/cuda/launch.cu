// The CUDA kernels. All of their logic is in headers that the scalar back end runs too.

#include "cuda/each_ray.h"
#include "cuda/launch.h"
#include "rays/single.h"

namespace voxjax {
namespace {

struct Worlds {
  Buffers buffers;
  int64_t rays_each;

  __host__ __device__ int64_t rays() const { return buffers.worlds * rays_each; }
};

// A grid constant is read where it is. Otherwise each thread would work on a copy in its stack.
__global__ void cast_rays(const __grid_constant__ Job job) {
  if (own_ray() < job.rays()) job.cast(job.grid(), SingleTracer<>(), {own_ray(), 1});
}

__global__ void cast_rays_in_worlds(const __grid_constant__ Worlds worlds) {
  if (own_ray() >= worlds.rays()) return;
  const Job job(declared::CastRays::of(worlds.buffers, own_ray() / worlds.rays_each));
  job.cast(job.grid(), SingleTracer<>(), {own_ray() % worlds.rays_each, 1});
}

}  // namespace

void launch(cudaStream_t stream, const Buffers& buffers) {
  const Job first(declared::CastRays::of(buffers));  // it checks sizes, which all worlds share
  if (buffers.worlds == 1) return launch_for_each_ray(cast_rays, stream, first);
  launch_for_each_ray(cast_rays_in_worlds, stream, Worlds{buffers, first.rays()});
}

}  // namespace voxjax
