// Marks the code that runs on the CPU and, compiled by nvcc, on a GPU too.
#pragma once

#if defined(__CUDACC__)
#define VOXJAX_ANYWHERE __host__ __device__
#else
#define VOXJAX_ANYWHERE
#endif

#define VOXJAX_EXPORT extern "C" __attribute__((visibility("default")))
