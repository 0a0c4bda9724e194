// Starts a CUDA kernel with a thread for each ray.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace voxjax {

constexpr int kBlockThreads = 128;

__device__ inline int64_t own_ray() { return int64_t{blockIdx.x} * kBlockThreads + threadIdx.x; }

template <typename Work>
void launch_for_each_ray(void (*kernel)(Work), cudaStream_t stream, const Work& work) {
  if (work.rays() == 0) return;
  kernel<<<(work.rays() + kBlockThreads - 1) / kBlockThreads, kBlockThreads, 0, stream>>>(work);
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
    throw std::runtime_error(std::string("voxjax's CUDA kernel: ") + cudaGetErrorString(error));
  }
}

}  // namespace voxjax
