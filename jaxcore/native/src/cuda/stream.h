// What a CUDA twin is given. It is all that the handlers see of CUDA, so that nvcc need not read
// XLA's headers.
#pragma once

#include "declared.h"

struct CUstream_st;

namespace voxjax {

// The buffers are on the GPU: the host may look only at their sizes.
struct Stream : Buffers {
  CUstream_st* stream;
};

}  // namespace voxjax
