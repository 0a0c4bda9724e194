// Clips the faces of hitboxes to volumes of attack. `_face_points` in jaxcore/melee/detect.py is
// its portable twin.
//
// Most faces lie beyond a single plane, and the others are cut by few. So a bundle's corners are
// first tested against all planes. The faces that are left are packed into vectors, and each is
// clipped only to the planes that part its corners.

#include <memory>
#include <vector>

#include "call.h"
#include "melee/pairs.h"
#include "sections.h"

namespace voxjax {
namespace {

using Face = std::array<int32_t, 4>;  // its corners' places in the model

// The distinct corners of a model's faces, as shares of a box.
struct Model {
  std::vector<Vector> corners;
  std::vector<Face> faces;

  explicit Model(Span<float> quads) : faces(quads.rows(12)) {
    for (int64_t n = 0; n < quads.size / 3; ++n) {
      const Vector corner = {quads.data[3 * n], quads.data[3 * n + 1], quads.data[3 * n + 2]};
      // Sharing is only for speed, so a large model is not searched to its start.
      const auto recent = corners.end() - std::min<size_t>(corners.size(), 16);
      const size_t found = std::find(recent, corners.end(), corner) - corners.begin();
      if (found == corners.size()) corners.push_back(corner);
      faces[n / 4][n % 4] = found;
    }
  }
};

// Returns the place of each lane's lowest set bit.
Int lowest_bit(Int bits) { return (bits_of(to_float(bits & -bits)) >> 23) - 127; }
Int without_lowest(Int bits) { return bits & (bits - 1); }

class BoxClipper {
 public:
  explicit BoxClipper(const Model& model) : model_(model) {}

  VOXJAX_FLATTEN void load(const PairRows& rows, int64_t first, int count) {
    pairs_.load(rows, first, count);
    outside_.resize(model_.corners.size() * pairs_.vectors() * kLanes);
    for (int vector = 0; vector < pairs_.vectors(); ++vector) mark_corners(vector);
  }

  // Calls `visit(pair, centroid)` for each pair in which something of a face is left.
  template <typename Visit>
  void clip(const Face& face, Visit&& visit) {
    const int count = list_open(face);
    for (int first = 0; first < count; first += kLanes) {
      const Int listed = voxjax::load(open_ + first);
      const Polygon polygon = clipped(face, listed >> kPairShift, listed & kAllPlanes);
      const Mask remains = polygon.exists() & (first + lane_numbers() < count);
      if (lane_bits(remains)) visit_lanes(remains, listed >> kPairShift, polygon.centroid(), visit);
    }
  }

  // Calls `visit(pair, middle)` for each volume whose middle is within its box.
  template <typename Visit>
  void find_held_volumes(Visit&& visit) const {
    for (int vector = 0; vector < pairs_.vectors(); ++vector) {
      if (!lane_bits(is_near_[vector])) continue;
      const Floats middle = middle_of(pairs_.volume(vector));
      const Mask is_held = is_near_[vector] & pairs_.hitbox(vector).holds(middle);
      visit_lanes(is_held, vector * kLanes + lane_numbers(), middle, visit);
    }
  }

 private:
  static constexpr int32_t kPairShift = 8;

  // A bit for each plane that has the corner on its outer side.
  int32_t* outside(int corner, int vector) {
    return outside_.data() + (int64_t{corner} * pairs_.vectors() + vector) * kLanes;
  }

  void mark_corners(int vector) {
    const Hitbox hitbox = pairs_.hitbox(vector);
    const Volume volume = pairs_.volume(vector);
    Int beyond_all = splat(kAllPlanes);
    for (size_t corner = 0; corner < model_.corners.size(); ++corner) {
      const Int planes = planes_outside(volume, hitbox.at(model_.corners[corner]));
      store(outside(corner, vector), planes);
      beyond_all &= planes;
    }
    is_near_[vector] = (beyond_all == 0) & pairs_.is_used(vector);
  }

  // Lists the pairs in which no single plane rules a face out, and returns how many there are.
  // A vector takes as long as its lane with the most cuts, so those with few come first.
  int list_open(const Face& face) {
    int count = 0;
    for (const bool takes_many : {false, true}) {
      for (int vector = 0; vector < pairs_.vectors(); ++vector) {
        const auto of = [&](int corner) { return voxjax::load(outside(face[corner], vector)); };
        const Int cutting = of(0) | of(1) | of(2) | of(3);
        const Mask has_many = without_lowest(without_lowest(cutting)) != 0;
        const Mask is_open = is_near_[vector] & ((of(0) & of(1) & of(2) & of(3)) == 0);
        const LaneChoice open(is_open & (takes_many ? has_many : !has_many));
        const Int pairs = vector * kLanes + lane_numbers();
        store(open_ + count, open.compress(pairs << kPairShift | cutting));
        count += open.count;
      }
    }
    store(open_ + count, Int{});
    return count;
  }

  Polygon clipped(const Face& face, Int pairs, Int cutting) const {
    const Hitbox hitbox = pairs_.hitbox_of(pairs);
    const auto corner = [&](int n) { return hitbox.at(model_.corners[face[n]]); };
    Polygon polygon({corner(0), corner(1), corner(2), corner(3)});
    for (; lane_bits(cutting != 0); cutting = without_lowest(cutting)) {
      polygon.clip(pairs_.plane_of(pairs, lowest_bit(cutting | 1 << PairBundle::kNoPlane)));
    }
    return polygon;
  }

  template <typename Visit>
  static void visit_lanes(Mask chosen, Int pairs, Floats points, Visit&& visit) {
    for_each_bit(lane_bits(chosen), [&](int n) {
      visit(lane(pairs, n), Vector{lane(points[0], n), lane(points[1], n), lane(points[2], n)});
    });
  }

  const Model& model_;
  PairBundle pairs_;
  std::vector<int32_t> outside_;
  Mask is_near_[kPairVectors];           // no plane has the whole model beyond it
  int32_t open_[kBundlePairs + kLanes];  // a pair, and below `kPairShift` the planes that cut
};

VOXJAX_FLATTEN void clip_bundle(BoxClipper& clipper, const Model& model, bool is_solid,
                                const Slots& slots, int64_t first, int count) {
  float nearest[kBundlePairs];
  for (int pair = 0; pair < count; ++pair) slots.start(first + pair, nearest[pair]);
  for (size_t face = 0; face < model.faces.size(); ++face) {
    clipper.clip(model.faces[face], [&](int pair, const Vector& point) {
      slots.add_face(first + pair, face, point, nearest[pair]);
    });
  }
  if (!is_solid) return;
  clipper.find_held_volumes([&](int pair, const Vector& middle) {
    slots.add_held_volume(first + pair, middle, nearest[pair]);
  });
}

}  // namespace

// Gives each pair some slots for a point and its face, of which -1 is none. With one slot, it holds
// the nearest. Otherwise there is one for each face. A volume within a solid box gets the face -2.
void clip_faces(const Call& call) {
  const int64_t count = Slots(declared::ClipFaces::of(call)).pairs();
  call.for_each_run(count, 4 * kBundlePairs, [&](int64_t world, int64_t first, int64_t end) {
    const auto given = declared::ClipFaces::of(call, world);
    const Model model(given.model);
    const PairRows rows(given.pairs, count);
    const Slots slots(given);
    const auto clipper = std::make_unique<BoxClipper>(model);  // too large for a worker's stack
    for (; first < end; first += kBundlePairs) {
      const int pairs = std::min<int64_t>(kBundlePairs, end - first);
      clipper->load(rows, first, pairs);
      clip_bundle(*clipper, model, given.is_solid, slots, first, pairs);
    }
  });
}

}  // namespace voxjax
