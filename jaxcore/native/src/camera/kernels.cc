// The kernel of cameras on the CPU.

#include "camera/render.h"
#include "rays/runs.h"

namespace voxjax {

void render(const Call& call) { cast_all<declared::Render, CameraJob>(call); }

}  // namespace voxjax
