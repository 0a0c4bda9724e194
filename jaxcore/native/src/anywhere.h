// Marks that tell the compiler where a function runs and how to build it.
#pragma once

// Code that runs on the CPU and, compiled by nvcc, on a GPU too.
#if defined(__CUDACC__)
#define VOXJAX_ANYWHERE __host__ __device__
#else
#define VOXJAX_ANYWHERE
#endif

// A hot function, into which all that it calls is inlined. With the sanitizers' checks in every
// copy, that would take minutes to compile.
#if defined(__SANITIZE_ADDRESS__)
#define VOXJAX_FLATTEN
#else
#define VOXJAX_FLATTEN __attribute__((flatten))
#endif

// The first unrolls the short loop that follows, so that the arrays which it indexes can be
// registers. The second keeps a loop, so that a GPU does not hold the values of all its turns at
// once.
#if defined(__NVCC__)
#define VOXJAX_UNROLL _Pragma("unroll")
#define VOXJAX_KEEP_LOOP _Pragma("unroll 1")
#else
#define VOXJAX_UNROLL _Pragma("GCC unroll 32")
#define VOXJAX_KEEP_LOOP
#endif

#define VOXJAX_EXPORT extern "C" __attribute__((visibility("default")))

namespace voxjax {

// Reads from an operand. A GPU takes that through its read-only cache.
template <typename Value>
VOXJAX_ANYWHERE Value read_only(const Value* place) {
#if defined(__CUDA_ARCH__)
  return __ldg(place);
#else
  return *place;
#endif
}

// Makes a GPU read again what it needs from memory, which is cheaper than the registers that would
// hold all of that through a loop.
VOXJAX_ANYWHERE inline void forget_memory() {
#if defined(__CUDA_ARCH__)
  asm volatile("" ::: "memory");
#endif
}

}  // namespace voxjax
