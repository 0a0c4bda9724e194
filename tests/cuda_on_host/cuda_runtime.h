// As much of CUDA as the twins use, so that their sources compile and run on the host as they are.
//
// Blocks run one after another. Each thread of a block is a fiber, which runs until it ends or
// comes to a barrier. `runtime.cc` chooses their order.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>

#define __CUDACC__  // after the standard library, which would take it at its word
#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static  // it holds what the block before has left
#define __syncthreads() void(host_cuda::barrier(false, __FILE__, __LINE__))
#define __syncthreads_or(flag) host_cuda::barrier(flag, __FILE__, __LINE__)

#include "span.h"

struct dim3 {
  uint32_t x, y, z;

  constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

struct alignas(8) uint2 {
  uint32_t x, y;
};

struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration };

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  struct CUstream_st* stream;
};

namespace host_cuda {

bool barrier(bool flag, const char* file, int line);
cudaError_t run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);

// The host is given addresses that it cannot read, as it is with a real card. This turns one kind
// into the other.
inline void* other_side(void* address) {
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) ^ uintptr_t{1} << 52);
}

}  // namespace host_cuda

inline const char* cudaGetErrorString(cudaError_t) { return "invalid configuration"; }

inline cudaError_t cudaMemsetAsync(void* address, int value, size_t bytes, CUstream_st*) {
  std::fill_n(static_cast<char*>(host_cuda::other_side(address)), bytes, value);
  return cudaSuccess;
}

template <typename... More>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config,
                               void (*kernel)(voxjax::Buffers, More...), voxjax::Buffers buffers,
                               More... more) {
  static_assert((sizeof buffers + ... + sizeof more) <= 4096, "a kernel's parameters have 4 kB");
  for (voxjax::Buffer& buffer : buffers.list) buffer.data = host_cuda::other_side(buffer.data);
  return host_cuda::run_grid(*config, [&] { kernel(buffers, more...); });
}

inline int __clz(int32_t bits) { return std::countl_zero(uint32_t(bits)); }

// clang-format off
template <typename T> T atomicExch(T* place, T value) { return std::exchange(*place, value); }
template <typename T> T atomicAdd(T* place, T value) { return atomicExch(place, *place + value); }
template <typename T> T atomicOr(T* place, T value) { return atomicExch(place, *place | value); }
template <typename T> T atomicAnd(T* place, T value) { return atomicExch(place, *place & value); }
template <typename T> T atomicMax(T* place, T value) { return atomicExch(place, std::max(*place, value)); }
template <typename T> T atomicCAS(T* place, T old, T value) { return atomicExch(place, *place == old ? value : *place); }
// clang-format on
