// Clips the faces of hitboxes to volumes of attack. `_face_points` in jaxcore/melee/detect.py is
// its portable twin.
//
// Most faces lie beyond a single plane, and the others are cut by few. So each face's corners are
// first tested against all planes at once, and it is clipped only to those that part them.

#include <vector>

#include "buffer_rows.h"
#include "call.h"
#include "melee/clipping.h"

namespace voxjax {
namespace {

using Matrix = std::array<Four, 4>;
using Eight = float __attribute__((vector_size(32)));  // a value for each plane, and two spares

// The planes of a volume along the world's axes, as in `bounding_planes`.
struct Volume {
  std::array<Four, kVolumePlanes> planes;
  std::array<Eight, 4> parts;  // the same, by x, y, z and offset

  // `turn` is the sine and the cosine of the yaw, and then of the pitch.
  Volume(const Matrix& projection, Four turn) {
    const auto [sy, cy, sp, cp] = std::bit_cast<std::array<float, 4>>(turn);
    const Matrix view = {Four{cy, 0, -sy, 0}, Four{sp * sy, cp, sp * cy, 0},
                         Four{cp * sy, -sp, cp * cy, 0}, Four{0, 0, 0, 1}};
    Matrix rows;
    for (int n = 0; n < 4; ++n) {
      const Four& row = projection[n];
      rows[n] = row[0] * view[0] + row[1] * view[1] + row[2] * view[2] + row[3] * view[3];
    }
    for (int n = 0; n < kVolumePlanes; ++n)
      planes[n] = n % 2 ? rows[3] + rows[n / 2] : rows[3] - rows[n / 2];
    for (int part = 0; part < 4; ++part) {
      const auto of = [&](int plane) { return planes[plane][part]; };
      parts[part] = Eight{of(0), of(1), of(2), of(3), of(4), of(5), of(5), of(5)};
    }
  }

  // Returns a bit for each plane that has the point on its outer side.
  uint32_t planes_outside(Four point) const {
    const Eight heights =
        point[0] * parts[0] + point[1] * parts[1] + point[2] * parts[2] + parts[3];
#if defined(__AVX2__)
    return ~__builtin_ia32_movmskps256(Eight(heights >= 0)) & 63;
#else
    uint32_t bits = 0;
    for (int n = 0; n < kVolumePlanes; ++n) bits |= !(heights[n] >= 0) << n;
    return bits;
#endif
  }

  // Returns the point that projects to 0, or NaN for a volume that holds nothing.
  Four middle() const {
    const auto turned = [](Four v) { return Four{v[1], v[2], v[0], 0}; };
    const auto cross = [&](Four a, Four b) { return turned(a * turned(b) - turned(a) * b); };
    const Four x = planes[1] - planes[0], y = planes[3] - planes[2], z = planes[5] - planes[4];
    const Four terms = x * cross(y, z);
    const float size = terms[0] + terms[1] + terms[2];
    return -(cross(y, z) * x[3] + cross(z, x) * y[3] + cross(x, y) * z[3]) /
           (size == 0 ? NAN : size);
  }
};

// The distinct corners of a model's faces, as shares of a box.
struct Model {
  std::vector<Four> corners;
  std::vector<std::array<int32_t, 4>> faces;

  explicit Model(Span<float> quads) : faces(quads.rows(12)) {
    for (int64_t n = 0; n < quads.size / 3; ++n) {
      const Four corner = {quads.data[3 * n], quads.data[3 * n + 1], quads.data[3 * n + 2], 0};
      const auto is_same = [&](Four other) {
        return std::memcmp(&corner, &other, sizeof other) == 0;
      };
      // Sharing is only for speed, so a large model is not searched to its start.
      const auto recent = corners.end() - std::min<size_t>(corners.size(), 16);
      const size_t found = std::find_if(recent, corners.end(), is_same) - corners.begin();
      if (found == corners.size()) corners.push_back(corner);
      faces[n / 4][n % 4] = found;
    }
  }
};

class BoxClipper {
 public:
  explicit BoxClipper(const Model& model)
      : model_(model), corners_(model.corners.size()), outside_(model.corners.size()) {}

  // Calls `visit(face, centroid)` for each face of which something is left.
  template <typename Visit>
  void clip(const Volume& volume, Four low, Four high, Visit&& visit) {
    uint32_t beyond_all = ~0u;
    for (size_t n = 0; n < corners_.size(); ++n) {
      corners_[n] = low * (1 - model_.corners[n]) + high * model_.corners[n];
      beyond_all &= outside_[n] = volume.planes_outside(corners_[n]);
    }
    for (size_t face = 0; !beyond_all && face < model_.faces.size(); ++face) {
      const auto [a, b, c, d] = model_.faces[face];
      if (outside_[a] & outside_[b] & outside_[c] & outside_[d]) continue;
      Polygon polygon({corners_[a], corners_[b], corners_[c], corners_[d]});
      uint32_t cutting = outside_[a] | outside_[b] | outside_[c] | outside_[d];
      while (cutting && polygon.clip(volume.planes[std::countr_zero(cutting)]))
        cutting &= cutting - 1;
      if (!cutting) visit(face, polygon.centroid());
    }
    may_hold_volume_ = !beyond_all;
  }

  bool may_hold_volume() const { return may_hold_volume_; }

 private:
  const Model& model_;
  std::vector<Four> corners_;
  std::vector<uint32_t> outside_;
  bool may_hold_volume_ = false;
};

bool is_between(Four low, Four point, Four high) {
  const auto inside = (low <= point) & (point <= high);
  return inside[0] & inside[1] & inside[2];
}

}  // namespace

// Gives each pair some slots for a point and its face, of which -1 is none. With one slot, it holds
// the nearest. Otherwise there is one for each face. A volume within a solid box gets the face -2.
void clip_faces(const Call& call) {
  const int64_t slots = call.setting(0), count = Span<int32_t>(call.out()).rows(slots);
  const bool is_solid = call.setting(1);
  call.for_each_run(
      count, 1024, [&](int64_t world, int64_t first, int64_t end) __attribute__((flatten)) {
        Arguments in = call.in(world), out = call.out(world);
        const Model model(in);
        const Rows<float, Matrix> projections(in, count);
        const Rows<float> yaw_sines(in, count), yaw_cosines(in, count), pitch_sines(in, count),
            pitch_cosines(in, count);
        const VectorRows lows(in, count), highs(in, count);
        const Rows<int32_t> faces(out, count * slots);
        const VectorRows points(out, count * slots);
        require(slots == 1 || slots == int64_t(model.faces.size()),
                "one slot, or one for each face");
        BoxClipper clipper(model);
        for (int64_t pair = first; pair < end; ++pair) {
          const Volume volume(projections[pair], Four{yaw_sines[pair], yaw_cosines[pair],
                                                      pitch_sines[pair], pitch_cosines[pair]});
          const Four low = four_of(lows[pair]), high = four_of(highs[pair]);
          const auto put = [&](int64_t slot, int32_t face, Four point) {
            faces.set(pair * slots + slot, face);
            points.set(pair * slots + slot, {point[0], point[1], point[2]});
          };
          for (int64_t slot = 0; slot < slots; ++slot) put(slot, -1, Four{});
          float nearest = INFINITY;
          clipper.clip(volume, low, high, [&](int32_t face, Four point) {
            const Four squares = point * point;
            const float distance = squares[0] + squares[1] + squares[2];
            if (distance < (slots == 1 ? nearest : INFINITY))
              put(slots == 1 ? 0 : face, face, point);
            nearest = std::min(nearest, distance);
          });
          if (!is_solid || nearest < INFINITY || !clipper.may_hold_volume()) continue;
          if (const Four middle = volume.middle(); is_between(low, middle, high))
            put(0, -2, middle);
        }
      });
}

}  // namespace voxjax
