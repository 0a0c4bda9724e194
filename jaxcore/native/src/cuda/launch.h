// Starts CUDA kernels, with the worlds of a `vmap` on the y and z axes of the grid.
//
// A kernel's first parameter is the buffers as a grid constant, which is read where it is.
// Otherwise each thread would work on a copy in its stack.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <numeric>

#include "cuda/stream.h"

#define VOXJAX_BUFFERS const __grid_constant__::voxjax::Buffers

namespace voxjax::cuda {

constexpr int kRowThreads = 128, kWarpThreads = 32;

// The world of the block that runs, for the `of` of the structs in `declared.h`.
struct OwnWorld {
  const Buffers& buffers;
  WorldIndex index;

  __device__ explicit OwnWorld(const Buffers& all)
      : buffers(all), index{int32_t(blockIdx.y), int32_t(blockIdx.z)} {}

  VOXJAX_ANYWHERE Arguments in(int64_t) const { return out(0, 0); }

  VOXJAX_ANYWHERE Arguments out(int first, int64_t) const {
    return {buffers.list.data() + first,
            Buffers::kMost - first,
            buffers.settings.data(),
            Buffers::kMostSettings,
            2,
            index};
  }
};

template <typename Declared>
__device__ Declared own(const Buffers& buffers) {
  return Declared::of(OwnWorld(buffers));
}

__device__ inline int64_t own_row() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

// Returns the union of some bits from each thread of the block. A kernel may call it once.
__device__ inline uint32_t union_in_block(uint32_t bits) {
  __shared__ uint32_t all;
  if (threadIdx.x == 0) all = 0;
  __syncthreads();
  if (bits) atomicOr(&all, bits);
  __syncthreads();
  return all;
}

// How many blocks each world gets, and how many threads those have.
struct Blocks {
  int64_t count;
  int threads;
};

inline Blocks thread_for_each(int64_t rows) {
  const int threads = std::clamp<int64_t>((rows + kWarpThreads - 1) / kWarpThreads * kWarpThreads,
                                          kWarpThreads, kRowThreads);
  return {(rows + threads - 1) / threads, threads};
}

inline void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  throw std::runtime_error(std::string("voxjax's CUDA kernel: ") + cudaGetErrorString(error));
}

// Zeroes a result, or some scratch, in all worlds. It takes the first world's part.
template <typename Value>
void clear(const Stream& call, Span<Value> first) {
  if (first.size == 0) return;
  check(cudaMemsetAsync(first.data, 0, call.worlds * first.size * sizeof(Value), call.stream));
}

// The worlds that one launch takes: a rectangle along the two longest axes of the `vmap`s. There
// are several only under three of those, or for more worlds than a grid has room for.
class Slabs {
 public:
  explicit Slabs(const Buffers& call) : call_(call) {
    for (int axis = 0; axis < kMostWorldAxes; ++axis)
      extents_[axis] = axis < call.axes ? call.extents[axis] : 1;
    std::iota(longest_.begin(), longest_.end(), 0);
    std::sort(longest_.begin(), longest_.end(),
              [&](int a, int b) { return extents_[a] > extents_[b]; });
  }

  // Calls `visit(buffers, worlds along y, worlds along z)` for each.
  template <typename Visit>
  void for_each(Visit&& visit) const {
    WorldIndex first{};
    do visit(buffers_from(first), width(first, 0), width(first, 1));
    while (advance(first));
  }

 private:
  static constexpr int32_t kWidestGrid = 65535;

  uint32_t width(const WorldIndex& first, int rank) const {
    return std::min(extents_[longest_[rank]] - first[longest_[rank]], rank < 2 ? +kWidestGrid : 1);
  }

  bool advance(WorldIndex& first) const {
    for (int rank = 0; rank < kMostWorldAxes; ++rank) {
      const int axis = longest_[rank];
      if ((first[axis] += width(first, rank)) < extents_[axis]) return true;
      first[axis] = 0;
    }
    return false;
  }

  Buffers buffers_from(const WorldIndex& first) const {
    Buffers slab = call_;
    for (Buffer& buffer : slab.list) {
      const int64_t part =
          std::inner_product(first.begin(), first.end(), buffer.strides.begin(), int64_t{0});
      buffer.data = static_cast<char*>(buffer.data) + part * buffer.size * size_of(buffer.type);
      buffer.strides = {buffer.strides[longest_[0]], buffer.strides[longest_[1]]};
    }
    return slab;
  }

  const Buffers& call_;
  WorldIndex extents_, longest_;
};

// Puts a kernel on the call's stream for all worlds, and throws if CUDA refuses that.
template <typename... More>
void launch(void (*kernel)(Buffers, More...), const Stream& call, Blocks blocks, More... more) {
  if (blocks.count == 0) return;
  require(blocks.count <= INT32_MAX, "a fair number of rows");
  Slabs(call).for_each([&](const Buffers& slab, uint32_t along_y, uint32_t along_z) {
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(blocks.count, along_y, along_z);
    config.blockDim = dim3(blocks.threads);
    config.stream = call.stream;
    check(cudaLaunchKernelEx(&config, kernel, slab, more...));
  });
}

}  // namespace voxjax::cuda
