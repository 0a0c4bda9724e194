// The entry point of the baseline walk on an NVIDIA GPU.

#include "xla.h"

namespace voxjax::cuda {
void walk_plainly(const Stream&);  // in launch.cu
}

VOXJAX_GPU_HANDLER(walk_plainly, voxjax::cuda::walk_plainly);
