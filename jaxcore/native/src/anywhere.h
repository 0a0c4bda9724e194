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

#define VOXJAX_EXPORT extern "C" __attribute__((visibility("default")))
