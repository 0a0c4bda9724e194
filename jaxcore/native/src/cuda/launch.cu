// The CUDA kernels. All of their logic is in headers that the scalar back end runs too.

#include "cuda/launch.h"
#include "rays/single.h"

namespace voxjax {
namespace {

constexpr int kBlockThreads = 128;

__device__ int64_t own_ray() { return int64_t{blockIdx.x} * kBlockThreads + threadIdx.x; }

// A grid constant is read where it is. Otherwise each thread would work on a copy in its stack.
__global__ void cast_rays(const __grid_constant__ Job job) {
  if (own_ray() < job.rays()) cast_ray(job, job.grid(), own_ray());
}

__global__ void walk_plainly(const __grid_constant__ PlainWalk walk) {
  if (own_ray() < walk.rays()) walk.cast(own_ray());
}

template <typename Work>
void launch_for_each_ray(void (*kernel)(Work), cudaStream_t stream, const Work& work) {
  if (work.rays() == 0) return;
  kernel<<<(work.rays() + kBlockThreads - 1) / kBlockThreads, kBlockThreads, 0, stream>>>(work);
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
    throw std::runtime_error(std::string("voxjax's CUDA kernel: ") + cudaGetErrorString(error));
  }
}

}  // namespace

void launch(cudaStream_t stream, const Job& job) { launch_for_each_ray(cast_rays, stream, job); }

void launch(cudaStream_t stream, const PlainWalk& walk) {
  launch_for_each_ray(walk_plainly, stream, walk);
}

}  // namespace voxjax
