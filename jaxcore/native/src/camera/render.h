// Renders a run of pixels. jaxcore/painting.py is its portable twin.
//
// A pixel takes up to four rays: to the first thing that is seen, on to the first that is opaque if
// that was water or glass, and from each of those to the sun.
#pragma once

#include <type_traits>

#include "camera/boxes.h"
#include "camera/light.h"

namespace voxjax {

// What a vector of rays has met.
struct Sighting {
  Float time, distance;  // infinite for the sky
  Int block, look;
  Surface surface;
  Shades colour;

  VOXJAX_ANYWHERE Mask is_clear() const { return (look & (kClearFluid | kGlass)) != 0; }
};

class CameraJob : public SensorInWorld {
 public:
  VOXJAX_ANYWHERE explicit CameraJob(const declared::Render& given)
      : SensorInWorld(given.scenery.search, given.shots.poses, given.beams),
        scenery_(given.scenery),
        light_(given.scenery.light.light),
        shots_(given.shots),
        style_(given.style),
        skips_(given.skips),
        out_(given.out),
        box_count_(poses() ? given.shots.box_looks.rows(poses()) : 0) {
    SectionMap::check(scenery_.light.map, light_.count);
    require(scenery_.opaque_stops.size == scenery_.search.stops.size && scenery_.looks.size > 0,
            "two stops and a look for each state");
    require(scenery_.brightness.size == 16 && scenery_.daylight.size == 1,
            "16 levels and a daylight");
    require(box_count_ < 1 << 24 && shots_.box_lows.size == 3 * shots_.box_looks.size &&
                shots_.box_highs.size == shots_.box_lows.size,
            "two corners and a look for each box");
    require(skips_.rows() == 0 || skips_.rows() == rays(), "no skips, or one for each pixel");
    const int64_t surfaces = style_.has_surfaces * rays();
    require(out_.depth.size == rays() && out_.floats.size == 3 * style_.has_floats * rays() &&
                out_.bytes.size == 3 * style_.has_bytes * rays() && out_.block.size == surfaces &&
                out_.normal.size == 3 * surfaces && out_.cell.size == 3 * surfaces,
            "results with a row for each pixel");
  }

  bool have_one_origin(int64_t first, int64_t end) const {
    return skips_.rows() == 0 && SensorInWorld::have_one_origin(first, end);
  }

  template <typename Tracer>
  VOXJAX_ANYWHERE void cast(const Grid& grid, Tracer&& tracer, const RayRun& run) const {
    constexpr int kMostVectors = std::decay_t<Tracer>::kMostVectors;
    Sighting seen[2][kMostVectors];
    Grid opaque = grid;
    opaque.stops = scenery_.opaque_stops.data;
    const int vectors = (run.count + kLanes - 1) / kLanes;
    bool is_any_clear = false;
    for (int layer = 0; layer <= is_any_clear; ++layer) {
      look(layer ? opaque : grid, tracer, run, seen[layer], layer ? seen[0] : nullptr);
      if (style_.has_shadows) cast_shadows(opaque, tracer, run, seen[layer]);
      for (int vector = 0; vector < vectors; ++vector) {
        is_any_clear |= lane_bits(seen[0][vector].is_clear()) != 0;
      }
    }
    for (int vector = 0; vector < vectors; ++vector) {
      store(run.first_of(vector), seen[0][vector], seen[1][vector]);
    }
  }

 private:
  VOXJAX_ANYWHERE Aim aim_past_skips(int64_t first) const {
    Aim own = aim(first);
    for (int axis = 0; axis < 3 && skips_.rows(); ++axis) {
      own.origin[axis] += skips_.load(first)[0] * own.direction[axis];
    }
    return own;
  }

  // Finds what rays meet. With `before`, only those go on that have met something clear there.
  template <typename Tracer>
  VOXJAX_ANYWHERE void look(const Grid& grid, Tracer& tracer, const RayRun& run, Sighting* seen,
                            const Sighting* before) const {
    const LitWorld world = {grid, scenery_.looks, light_, SectionMap(scenery_.light.map, light_),
                            scenery_.brightness.data};
    const auto start = [&](int vector) {
      Ray ray = run.start(vector, aim_past_skips(run.first_of(vector)), options());
      if (before) {
        ray.valid = before[vector].is_clear() ? ray.valid : Int{};
        ray.earliest = before[vector].time < kNearTime ? before[vector].time : Float{};
      } else {
        prefetch_results(run.first_of(vector));
      }
      return ray;
    };
    const auto finish = [&](int vector, const Ray& ray, const Ending& ending) {
      if (before && !lane_bits(before[vector].is_clear())) {
        seen[vector].distance = splat(kInfinity);
        return;
      }
      paint(world, run.first_of(vector), ray, ending, seen[vector]);
    };
    tracer.trace(grid, options(), run.count, start, finish);
  }

  VOXJAX_ANYWHERE void paint(const LitWorld& world, int64_t first, const Ray& ray,
                             const Ending& ending, Sighting& seen) const {
    const Aim aim = aim_past_skips(first);
    const Mask sees_block = is_hit(ray, ending);
    seen.time = ending.time;
    seen.distance = sees_block ? ending.time * ray.length : splat(kInfinity);
    seen.block = sees_block ? ending.id : Int{};
    seen.look = lane_bits(sees_block) ? (sees_block ? world.look_of(seen.block) : Int{}) : Int{};
    seen.surface = surface_of(world.grid.shapes, aim, ray, ending, sees_block);
    if (box_count_) {
      const BoxHit box = nearest_box(shots_, box_count_, lanes(first), aim);
      const Mask sees_box = (ray.valid != 0) & (box.distance < seen.distance);
      move_onto_boxes(box, sees_box, aim, seen.surface);
      seen.distance = sees_box ? box.distance : seen.distance;
      seen.block = sees_box ? ~box.number : seen.block;
      seen.look = sees_box ? box.look & 0xFFFFFF : seen.look;
    }
    const float daylight = *scenery_.daylight.data;
    const Floats sky = backdrop(aim.direction, daylight);
    const Mask is_seen = seen.distance < kInfinity;
    if (!lane_bits(is_seen)) {
      for (int n = 0; n < 3; ++n) seen.colour.shaded[n] = sky[n], seen.colour.sunlight[n] = Float{};
      return;
    }
    const Brightness brightness =
        style_.has_light ? world.brightness_before(seen.surface, aim.origin_cell, seen.look,
                                                   is_seen, style_.is_picture)
                         : brightness_of(world.brightness_by_level, splat(kFullSky));
    const Float tone = seen.block < 0 ? splat(1.0f) : speckle(seen.surface.cell);
    const Shades own = shade(seen.look, tone, seen.surface.normal, brightness, daylight);
    for (int n = 0; n < 3; ++n) {
      seen.colour.shaded[n] = is_seen ? own.shaded[n] : sky[n];
      seen.colour.sunlight[n] = is_seen ? own.sunlight[n] : Float{};
    }
  }

  template <typename Tracer>
  VOXJAX_ANYWHERE void cast_shadows(const Grid& opaque, Tracer& tracer, const RayRun& run,
                                    Sighting* seen) const {
    const auto start = [&](int vector) {
      const Sighting& own = seen[vector];
      if (!lane_bits(own.distance < kInfinity)) return Ray{};
      const Floats& sunlight = own.colour.sunlight;
      const Float range = dot(sunlight, sunlight) > 0.0f ? splat(kInfinity) : splat(-1.0f);
      return start_ray({own.surface.point, aim(run.first_of(vector)).origin_cell, to_sun(), range},
                       /*range_is_fraction=*/false);
    };
    const auto finish = [&](int vector, const Ray& ray, const Ending& ending) {
      const Mask is_shaded = is_hit(ray, ending);
      if (!lane_bits(is_shaded)) return;
      for (Float& part : seen[vector].colour.sunlight) part = is_shaded ? Float{} : part;
    };
    tracer.trace(opaque, options(), run.count, start, finish);
  }

  VOXJAX_ANYWHERE void prefetch_results(int64_t first) const {
    Column<3>(out_.floats).prefetch(first), Column<1>(out_.depth).prefetch(first);
    Column<3>(out_.normal).prefetch(first), Column<3>(out_.cell).prefetch(first);
    Column<1>(out_.block).prefetch(first);
  }

  VOXJAX_FLATTEN VOXJAX_ANYWHERE void store(int64_t first, Sighting& front,
                                            const Sighting& behind) const {
    Floats colour;
    for (int n = 0; n < 3; ++n) colour[n] = front.colour.shaded[n] + front.colour.sunlight[n];
    if (lane_bits(front.is_clear())) see_through(front, behind, colour);
    store_colour(first, {to_srgb(colour[0]), to_srgb(colour[1]), to_srgb(colour[2])});
    const Float skipped = skips_.rows() ? skips_.load(first)[0] : Float{};
    Column<1>(out_.depth).store(first, {(front.distance + skipped) * -beam(first)[2]});
    if (!style_.has_surfaces) return;
    Column<3>(out_.normal).store(first, front.surface.normal);
    Column<3>(out_.cell).store(first, floats_of(front.surface.cell));
    Column<1>(out_.block).store(first, {float_of(front.block)});
  }

  // Blends in what lies behind water and glass. A picture, and an eye that is inside them, takes
  // that for what is seen.
  VOXJAX_ANYWHERE void see_through(Sighting& front, const Sighting& behind, Floats& colour) const {
    const Mask is_clear = front.is_clear(), is_inside = front.distance == 0.0f;
    const Mask is_passed = style_.is_picture ? is_clear : Mask(is_clear & is_inside);
    const Float showing = showing_through(front.look, is_inside, behind.distance - front.distance);
    for (int n = 0; n < 3; ++n) {
      const Float beyond = behind.colour.shaded[n] + behind.colour.sunlight[n];
      colour[n] = is_clear ? colour[n] + showing * (beyond - colour[n]) : colour[n];
      front.surface.normal[n] = is_passed ? behind.surface.normal[n] : front.surface.normal[n];
      front.surface.cell[n] = is_passed ? behind.surface.cell[n] : front.surface.cell[n];
    }
    front.distance = is_passed ? behind.distance : front.distance;
    front.block = is_passed ? behind.block : front.block;
  }

  VOXJAX_ANYWHERE void store_colour(int64_t first, const Floats& srgb) const {
    if (style_.has_floats) Column<3>(out_.floats).store(first, srgb);
    if (!style_.has_bytes) return;
    float parts[3 * kLanes];
    uint8_t bytes[3 * kLanes];
    store_triples(parts, srgb);
    for (int n = 0; n < 3 * kLanes; ++n) bytes[n] = uint8_t(int32_t(parts[n] * 255 + 0.5f));
    const int64_t count = rays() - first < kLanes ? rays() - first : kLanes;
    std::memcpy(out_.bytes.data + 3 * first, bytes, 3 * count);
  }

  declared::Scenery scenery_;
  Sections light_;
  declared::Shots shots_;
  declared::Style style_;
  Column<1> skips_;
  declared::RenderResults out_;
  int64_t box_count_;
};

}  // namespace voxjax
