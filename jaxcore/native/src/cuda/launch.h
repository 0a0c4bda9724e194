// All that the handlers see of CUDA, so that nvcc need not read XLA's headers.
#pragma once

#include "rays/job.h"

struct CUstream_st;

namespace voxjax {

// Puts a thread for every ray on the stream, and throws if CUDA refuses that.
void launch(CUstream_st* stream, const Buffers& buffers);

}  // namespace voxjax
