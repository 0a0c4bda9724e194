// A sensor's rays, made from its beams and poses as they are needed. They are numbered by pose and
// then by beam.
#pragma once

#include "rays/job.h"

namespace voxjax {

// The pose and the beam of each lane of a vector of rays.
class SensorLanes {
 public:
  VOXJAX_ANYWHERE SensorLanes(int64_t first, int32_t poses, int32_t beams)
      : pose_(uint32_t(first) / beams),
        beam_(uint32_t(first) % beams),
        has_one_pose_(beam_ + kLanes <= beams) {
    if (has_one_pose_) return;
    const Int numbers = beam_ + lane_numbers();
    later_poses_ = min(numbers / beams, splat(poses - 1 - pose_));
    beams_ = numbers % beams;
  }

  // Reads a buffer that has a row of `width` numbers for each pose.
  template <typename Value>
  VOXJAX_ANYWHERE Int of_pose(Span<Value> buffer, int32_t width, int32_t part) const {
    const int32_t* own = reinterpret_cast<int32_t*>(buffer.data) + int64_t{pose_} * width + part;
    return has_one_pose_ ? splat(*own) : look_up(own, later_poses_ * width);
  }

  template <typename Value>
  VOXJAX_ANYWHERE Ints triple_of_pose(Span<Value> buffer, int32_t width, int32_t first) const {
    return {of_pose(buffer, width, first), of_pose(buffer, width, first + 1),
            of_pose(buffer, width, first + 2)};
  }

  VOXJAX_ANYWHERE Floats beam(Span<float> beams) const {
    if (has_one_pose_) return load_triples(beams.data + 3 * int64_t{beam_});
    const int32_t* parts = reinterpret_cast<int32_t*>(beams.data);
    const Int places = 3 * beams_;
    return floats_of(
        {look_up(parts, places), look_up(parts + 1, places), look_up(parts + 2, places)});
  }

 private:
  int32_t pose_, beam_;  // of the first lane
  bool has_one_pose_;
  Int later_poses_{}, beams_{};
};

class SensorInWorld : public Search {
 public:
  VOXJAX_ANYWHERE SensorInWorld(const declared::Search& search, const declared::FlatPoses& poses,
                                const declared::Beams& beams)
      : Search(search),
        poses_(poses),
        beams_(beams),
        pose_count_(poses.origins.rows(3)),
        beam_count_(beams.directions.rows(3)) {
    require(poses.origin_cells.size == 3 * pose_count_ && poses.axes.size == 9 * pose_count_,
            "an origin, a cell and three axes for each pose");
    require(beams.range.size == 1 && beams.columns > 0, "one range, and beams in rows");
    require(0 < beam_count_ && beam_count_ <= 1 << 28 && rays() <= 1 << 30,
            "a fair number of rays");
  }

  VOXJAX_ANYWHERE int64_t rays() const { return pose_count_ * beam_count_; }
  VOXJAX_ANYWHERE int64_t poses() const { return pose_count_; }
  int64_t columns() const { return beams_.columns; }

  bool have_one_origin(int64_t first, int64_t end) const {
    return first / beam_count_ == (end - 1) / beam_count_;
  }

  VOXJAX_ANYWHERE SensorLanes lanes(int64_t first) const {
    return SensorLanes(first, pose_count_, beam_count_);
  }

  VOXJAX_ANYWHERE Floats beam(int64_t first) const { return lanes(first).beam(beams_.directions); }
  VOXJAX_ANYWHERE Floats direction(int64_t first) const { return turned(lanes(first)); }

  VOXJAX_ANYWHERE Aim aim(int64_t first) const {
    const SensorLanes own = lanes(first);
    return {floats_of(own.triple_of_pose(poses_.origins, 3, 0)),
            own.triple_of_pose(poses_.origin_cells, 3, 0), turned(own), splat(*beams_.range.data)};
  }

 private:
  // It rounds as `turn_beams` in jaxcore/sensors.py does.
  VOXJAX_ANYWHERE Floats turned(const SensorLanes& own) const {
    const Floats beam = own.beam(beams_.directions);
    const auto along = [&](int axis) {
      return dot(floats_of(own.triple_of_pose(poses_.axes, 9, 3 * axis)), beam);
    };
    return {along(0), along(1), along(2)};
  }

  declared::FlatPoses poses_;
  declared::Beams beams_;
  int64_t pose_count_, beam_count_;
};

// A sensor whose readings are wanted.
class SensorJob : public SensorInWorld {
 public:
  VOXJAX_ANYWHERE explicit SensorJob(const declared::Sense& given)
      : SensorInWorld(given.search, given.poses, given.beams), hits_(given.out) {
    hits_.require_rays(rays());
  }

  template <typename Tracer>
  VOXJAX_ANYWHERE void cast(const Grid& grid, Tracer&& tracer, const RayRun& run) const {
    cast_first_hits(*this, hits_, grid, tracer, run);
  }

 private:
  HitColumns hits_;
};

}  // namespace voxjax
