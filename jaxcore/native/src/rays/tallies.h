// Sums along rays, and counts of the cells that they pass. jaxcore/rays/tallies.py is the portable
// twin.
#pragma once

#include "rays/job.h"

namespace voxjax {

// Rays along which each block's weight is added up, times the length in it.
class SumJob : public RaysInWorld {
 public:
  VOXJAX_ANYWHERE explicit SumJob(const declared::SumAlongRays& given)
      : RaysInWorld(given.search, given.rays), weights_(given.weights), sums_(given.out.sums) {
    require_rays(rays());
    require(0 < weights_.size && weights_.size <= kUnloaded, "a weight for each state");
  }

  VOXJAX_ANYWHERE int64_t rays() const { return sums_.rows(); }

  template <typename Tracer>
  VOXJAX_ANYWHERE void cast(const Grid& grid, Tracer&& tracer, const RayRun& run) const {
    tracer.sum(grid, *this, run);
  }

  // A tracer calls these three.
  VOXJAX_ANYWHERE Float first_value(int64_t, const Ray&) const { return Float{}; }

  VOXJAX_ANYWHERE void add(Float& sum, Mask passes, Int id, Float time) const {
    const int32_t last = weights_.size - 1;
    const Int weight = look_up(reinterpret_cast<int32_t*>(weights_.data), confine(id, last));
    sum += passes & (id <= last) ? float_of(weight) * time : Float{};
  }

  VOXJAX_ANYWHERE void finish(int64_t first, const Ray& ray, Float sum, Float in_air) const {
    sum += in_air > 0.0f ? in_air * weights_.data[0] : Float{};
    sums_.store(first, {ray.valid ? sum * ray.length : Float{}});
  }

 private:
  Span<float> weights_;
  Column<1> sums_;
};

// The transpose of `SumJob`: how far all rays go in each block, times their factors. It hands each
// part to `total.add(id, length)`.
template <typename Total>
class LengthJob : public RaysInWorld {
 public:
  VOXJAX_ANYWHERE LengthJob(const declared::LengthsByBlock& given, Total& total)
      : RaysInWorld(given.search, given.rays),
        factors_(given.factors),
        states_(given.out.lengths.size),
        total_(total) {
    require_rays(rays());
    require(0 < states_ && given.out.lengths.size <= kUnloaded, "a length for each state");
  }

  VOXJAX_ANYWHERE int64_t rays() const { return factors_.rows(); }

  template <typename Tracer>
  VOXJAX_ANYWHERE void cast(const Grid& grid, Tracer&& tracer, const RayRun& run) const {
    tracer.sum(grid, *this, run);
  }

  VOXJAX_ANYWHERE Float first_value(int64_t first, const Ray& ray) const {
    return factors_.load(first)[0] * ray.length;
  }

  VOXJAX_ANYWHERE void add(Float factor, Mask passes, Int id, Float time) const {
    Float length = time * factor;
    for_each_bit(lane_bits(passes & (id < states_)),
                 [&](int n) { total_.add(lane(id, n), lane(length, n)); });
  }

  VOXJAX_ANYWHERE void finish(int64_t, const Ray&, Float factor, Float in_air) const {
    add(factor, in_air > 0.0f, Int{}, in_air);
  }

 private:
  Column<1> factors_;
  int32_t states_;
  Total& total_;
};

// Counts the cells of a box that rays pass, and those that they end in. It hands their places to
// `counts.add(places, which lanes)`, with all those of the second kind after those of the first.
template <typename Counts>
class CountJob : public RaysInWorld {
 public:
  VOXJAX_ANYWHERE CountJob(const declared::CountCells& given, Counts& counts)
      : RaysInWorld(given.search, given.rays),
        low_(given.low.data),
        shape_(given.shape),
        cells_(given.out.passed.size),
        counts_(counts) {
    const auto [x, y, z] = shape_;
    require_rays(rays());
    require(given.low.size == 3 && x > 0 && y > 0 && z > 0 && given.out.passed.size < 1 << 30 &&
                1.0 * x * y * z == cells_ && given.out.ended.size == cells_,
            "two counts for each cell of a box");
  }

  VOXJAX_ANYWHERE int64_t rays() const { return most_rows(); }

  template <typename Tracer>
  VOXJAX_ANYWHERE void cast(const Grid& grid, Tracer&& tracer, const RayRun& run) const {
    Cell corner;
    Box box;
    for (int axis = 0; axis < 3; ++axis) {
      corner[axis] = std::clamp(look_up(low_, axis), -kCoordinateLimit, +kCoordinateLimit);
      box.low[axis] = std::clamp(grid.map.bounds.low[axis] - corner[axis], 0, shape_[axis]);
      box.high[axis] = std::clamp(grid.map.bounds.high[axis] - corner[axis], 0, shape_[axis]);
    }
    tracer.walk_to_hits(
        grid, *this, run, corner, box,
        [&](const Ray& ray, const Ending& ending) { return count_ending(corner, ray, ending); },
        [&](const Ints& cell, Mask marching) { counts_.add(place_of(cell), marching); });
  }

 private:
  // Counts the cells that were hit. Returns the last time at which each ray enters one that it
  // passes.
  VOXJAX_ANYWHERE Float count_ending(const Cell& corner, const Ray& ray,
                                     const Ending& ending) const {
    const Mask ended = ends_in_range(ray, ending);
    const Axes axes = axes_from(corner, ray);
    Ints cell;
    Float entry{};
    Mask is_counted = ended & (ending.id != kUnloaded);
    for (int axis = 0; axis < 3; ++axis) {
      cell[axis] = wrapping_sum(axes[axis].base, ending.steps[axis]);
      entry = axes[axis].speed > 0.0f ? max(entry, axes[axis].crossing(cell[axis])) : entry;
      const Int own = cell[axis] ^ ray.falling[axis];
      is_counted &= (own >= 0) & (own < shape_[axis]);
    }
    if (lane_bits(is_counted)) counts_.add(cells_ + place_of(cell), is_counted);
    const Float before_entry = entry > 0.0f ? float_of(bits_of(entry) - 1) : splat(-1.0f);
    return ended ? before_entry : ray.range / ray.rate;
  }

  VOXJAX_ANYWHERE Int place_of(const Ints& mirrored) const {
    const auto along = [&](int axis) { return mirrored[axis] ^ mirrored[axis] >> 31; };
    const Int row = wrapping_sum(wrapping_product(along(0), shape_[1]), along(1));
    return confine(wrapping_sum(wrapping_product(row, shape_[2]), along(2)), cells_ - 1);
  }

  const int32_t* low_;
  Cell shape_;
  int32_t cells_;
  Counts& counts_;
};

}  // namespace voxjax
