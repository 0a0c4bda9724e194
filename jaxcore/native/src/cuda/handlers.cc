// Exports each CUDA twin as a handler for XLA.

#include "xla.h"

#define VOXJAX_TWIN(name)   \
  namespace voxjax::cuda {  \
  void name(const Stream&); \
  }                         \
  VOXJAX_GPU_HANDLER(name, voxjax::cuda::name)

VOXJAX_CUDA_KERNELS(VOXJAX_TWIN)
