// The kernels about entities on a GPU: clips of hitboxes, targets, and trigger volumes.

#include "cuda/launch.h"
#include "melee/volume.h"
#include "searches/entities.h"
#include "searches/volumes.h"
#include "sections.h"

namespace voxjax::cuda {
namespace {

// Calls `visit(centroid)` if something of a face is left within a volume.
template <typename Visit>
__device__ void clip_face(const Volume& volume, const std::array<Floats, 4>& quad, Visit&& visit) {
  int32_t cutting = 0, beyond_all = kAllPlanes;
  for (const Floats& corner : quad) {
    const int32_t planes = planes_outside(volume, corner);
    cutting |= planes, beyond_all &= planes;
  }
  if (beyond_all) return;
  Polygon polygon(quad);
  for_each_bit(cutting, [&](int plane) { polygon.clip(volume[plane]); });
  if (polygon.exists()) visit(polygon.centroid());
}

__global__ void __launch_bounds__(kRowThreads, 1) clip_pair(VOXJAX_BUFFERS buffers) {
  const auto given = own<declared::ClipFaces>(buffers);
  const Slots slots(given);
  const int64_t pair = own_row(), corners = given.model.rows(3);
  if (pair >= slots.pairs()) return;
  const PairRows rows(given.pairs, slots.pairs());
  const VectorRows model(given.model, corners);
  const Volume volume = volume_of(rows.projections[pair], rows.turn(pair));
  const Hitbox hitbox = {rows.lows[pair], rows.highs[pair]};
  float nearest;
  slots.start(pair, nearest);
  for (int32_t face = 0; face < corners / 4; ++face) {
    const auto corner = [&](int n) { return hitbox.at(model[4 * face + n]); };
    clip_face(volume, {corner(0), corner(1), corner(2), corner(3)},
              [&](const Vector& point) { slots.add_face(pair, face, point, nearest); });
  }
  if (!given.is_solid) return;
  const Vector middle = middle_of(volume);
  if (hitbox.holds(middle)) slots.add_held_volume(pair, middle, nearest);
}

template <typename Given, typename Job>
__global__ void __launch_bounds__(kRowThreads, 1) search(VOXJAX_BUFFERS buffers) {
  const Job job(own<Given>(buffers));
  if (own_row() < job.rows()) job.run(own_row());
}

template <typename Given, typename Job>
void search_all(const Stream& call) {
  launch(search<Given, Job>, call, thread_for_each(Job(Given::of(call)).rows()));
}

}  // namespace

void clip_faces(const Stream& call) {
  const auto given = declared::ClipFaces::of(call);
  const int64_t pairs = Slots(given).pairs();
  PairRows(given.pairs, pairs);
  launch(clip_pair, call, thread_for_each(pairs));
}

void volumes_at(const Stream& call) { search_all<declared::VolumesAt, VolumeJob>(call); }

void choose_entities(const Stream& call) { search_all<declared::ChooseEntities, TargetJob>(call); }

}  // namespace voxjax::cuda
