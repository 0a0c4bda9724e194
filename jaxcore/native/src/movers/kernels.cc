// The kernels of movers on the CPU. jaxcore/movers lists their buffers.

#include "call.h"
#include "movers/players.h"

namespace voxjax {

constexpr int64_t kTaskBodies = 512;

void first_overlaps(const Call& call) {
  const int64_t count = Span<int32_t>(call.out()).size;
  const bool are_points = call.setting(1);
  call.for_each_run(count, 2 * kTaskBodies, [&](int64_t world, int64_t first, int64_t end) {
    Arguments in = call.in(world), out = call.out(world);
    const Obstacles obstacles(in, call.setting(0));
    const CellRows origin_cells(in, count);
    const VectorRows starts(in, count), ends(in, count), sizes(in, count);
    const Rows<int32_t> stopped_by(in, count), ids(out, count);
    const CellRows cells(out, count);
    for (int64_t row = first; row < end; ++row) {
      const Body body = {four_of(origin_cells[row]), four_of(starts[row]), four_of(ends[row]),
                         four_of(sizes[row]),        stopped_by[row],      are_points};
      const Overlap overlap = body.stopped_by ? obstacles.first_overlap(body) : Overlap{};
      ids.set(row, overlap.id);
      cells.set(row, three_of(overlap.cell));
    }
  });
}

namespace {

// The buffers of jaxcore.Players.
struct PlayerRows {
  PlayerRows(Arguments& list, int64_t count)
      : positions(list, count),
        velocities(list, count),
        climbing(list, count),
        ladders(list, count),
        dead(list, count) {}

  Player operator[](int64_t row) const {
    return {four_of(positions[row]), four_of(velocities[row]), climbing[row], four_of(ladders[row]),
            dead[row]};
  }

  void set(int64_t row, const Player& player) const {
    positions.set(row, three_of(player.position));
    velocities.set(row, three_of(player.velocity));
    climbing.set(row, player.climbing);
    ladders.set(row, three_of(player.ladder));
    dead.set(row, player.dead);
  }

  VectorRows positions, velocities;
  Rows<bool> climbing;
  CellRows ladders;
  Rows<bool> dead;
};

__attribute__((flatten)) void step_some(const Call& call, int64_t count, int64_t world,
                                        int64_t first, int64_t end) {
  Arguments in = call.in(world), out = call.out(world);
  const Obstacles obstacles(in, call.setting(0));
  const Span<int32_t> ladders = in;
  const PlayerPhysics physics = Rows<float, PlayerPhysics>(in, 1)[0];
  const PlayerRows before(in, count), after(out, count);
  const Rows<float> sines(in, count), cosines(in, count), forwards(in, count), rights(in, count);
  const Rows<bool> jumps(in, count);
  const VectorRows sizes(in, count);
  const CellRows origin_cells(in, count);
  require(ladders.size % 2 == 0, "an x and a z for each ladder");
  for (int64_t row = first; row < end; ++row) {
    Player player = before[row];
    const Controls controls = {sines[row], cosines[row], forwards[row], rights[row], jumps[row]};
    Tick{obstacles,           ladders,  physics, four_of(origin_cells[row]),
         four_of(sizes[row]), controls, player}
        .run();
    after.set(row, player);
  }
}

}  // namespace

void step_players(const Call& call) {
  const int64_t count = Span<float>(call.out()).rows(3);
  call.for_each_run(count, kTaskBodies, [&](int64_t world, int64_t first, int64_t end) {
    step_some(call, count, world, first, end);
  });
}

}  // namespace voxjax
