// Gives each ray of a job a thread.
#pragma once

#include <new>

#include "cuda/launch.h"
#include "rays/single.h"

namespace voxjax::cuda {

// At 64 registers a thread, this many blocks fill half of a multiprocessor's warps.
constexpr int kCubeBlocks = 8;

// Returns the world's grid in shared memory, where it takes no registers.
__device__ inline const Grid& shared_grid(const Search& search) {
  alignas(Grid) __shared__ char room[sizeof(Grid)];
  if (threadIdx.x == 0) new (room) Grid(search.grid());
  __syncthreads();
  return *reinterpret_cast<const Grid*>(room);
}

template <bool kMeetsShapes, typename Rays>
__device__ void cast_own_ray(const Rays& job) {
  const Grid& grid = shared_grid(job);
  if (own_row() < job.rays()) job.cast(grid, SingleTracer<kMeetsShapes>(), {own_row(), 1});
}

template <typename Given, typename Rays>
__global__ void __launch_bounds__(kRowThreads, kCubeBlocks)
    cast_through_cubes(VOXJAX_BUFFERS buffers) {
  cast_own_ray<false>(Rays(own<Given>(buffers)));
}

template <typename Given, typename Rays>
__global__ void __launch_bounds__(kRowThreads, 1) cast(VOXJAX_BUFFERS buffers) {
  cast_own_ray<true>(Rays(own<Given>(buffers)));
}

}  // namespace voxjax::cuda
