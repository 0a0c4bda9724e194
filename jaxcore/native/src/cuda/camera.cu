// The kernel of cameras on a GPU.

#include "camera/render.h"
#include "cuda/casting.h"

namespace voxjax::cuda {

void render(const Stream& call) {
  const CameraJob job(declared::Render::of(call));
  launch(cast<declared::Render, CameraJob>, call, thread_for_each(job.rays()));
}

}  // namespace voxjax::cuda
