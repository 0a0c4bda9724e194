// The kernels of movers on the CPU.

#include "call.h"
#include "movers/crowd.h"
#include "movers/players.h"

namespace voxjax {

constexpr int64_t kTaskBodies = 512;

void first_overlaps(const Call& call) {
  const int64_t count = declared::FirstOverlaps::of(call).out.block.size;
  call.for_each_run(count, 2 * kTaskBodies, [&](int64_t world, int64_t first, int64_t end) {
    const auto given = declared::FirstOverlaps::of(call, world);
    const declared::Bodies& bodies = given.bodies;
    const Obstacles obstacles(given.grid);
    const CellRows origin_cells(bodies.origin_cell, count), cells(given.out.cell, count);
    const VectorRows starts(bodies.start, count), ends(bodies.end, count),
        sizes(bodies.size, count);
    const Rows<int32_t> stopped_by(bodies.stopped_by, count), ids(given.out.block, count);
    for (int64_t row = first; row < end; ++row) {
      const Body body = {four_of(origin_cells[row]), four_of(starts[row]), four_of(ends[row]),
                         four_of(sizes[row]),        stopped_by[row],      given.are_points};
      const Overlap overlap = body.stopped_by ? obstacles.first_overlap(body) : Overlap{};
      ids.set(row, overlap.id);
      cells.set(row, three_of(overlap.cell));
    }
  });
}

namespace {

// The buffers of jaxcore.Players.
struct PlayerRows {
  PlayerRows(const declared::Players& players, int64_t count)
      : positions(players.position, count),
        velocities(players.velocity, count),
        climbing(players.climbing, count),
        ladders(players.ladder, count),
        dead(players.dead, count) {}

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

VOXJAX_FLATTEN void step_some(const Call& call, int64_t count, int64_t world, int64_t first,
                              int64_t end) {
  const auto given = declared::StepPlayers::of(call, world);
  const Obstacles obstacles(given.grid);
  const Span<int32_t> ladders = given.ladders;
  const PlayerPhysics physics = Rows<float, PlayerPhysics>(given.physics, 1)[0];
  const PlayerRows before(given.players, count), after(given.out, count);
  const Rows<float> sines(given.sines, count), cosines(given.cosines, count);
  const Rows<float> forwards(given.forward, count), rights(given.right, count);
  const Rows<bool> jumps(given.jump, count);
  const VectorRows sizes(given.sizes, count);
  const CellRows origin_cells(given.origin_cells, count);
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
  const int64_t count = declared::StepPlayers::of(call).out.position.rows(3);
  call.for_each_run(count, kTaskBodies, [&](int64_t world, int64_t first, int64_t end) {
    step_some(call, count, world, first, end);
  });
}

namespace {

// Sweeps come in any order, so the memory of those this far ahead is asked for early.
constexpr int64_t kLookahead = 8;

// The buffers of `Sweeps` in jaxcore/movers/sweeps.py.
struct SweepRows {
  SweepRows(const declared::Sweeps& sweeps, int64_t count)
      : bases(sweeps.base, count),
        middles(sweeps.middle, count),
        halves(sweeps.half, count),
        moves(sweeps.move, count),
        skins(sweeps.skin, count),
        wanted(sweeps.wanted, count) {}

  Sweep operator[](int64_t row) const {
    return {base_at(row), four_of(middles[row]), four_of(halves[row]), four_of(moves[row]),
            skins[row]};
  }

  FourInts base_at(int64_t row) const { return within_limit(four_of(bases[row])); }

  static FourInts within_limit(FourInts cell) {
    return lesser(greater(cell, FourInts{} - kCoordinateLimit), FourInts{} + kCoordinateLimit);
  }

  CellRows bases;
  VectorRows middles, halves, moves;
  Rows<float> skins;
  Rows<bool> wanted;
};

Crowd crowd_of(const declared::Targets& targets) {
  const Span<int32_t> entities = targets.entity;
  const CellRows bases(targets.base, entities.size);
  const VectorRows lows(targets.low, entities.size), highs(targets.high, entities.size);
  const Rows<bool> present(targets.is_present, entities.size);
  require(entities.size < 1 << 30, "a fair number of boxes");
  std::vector<TargetBox> boxes;
  boxes.reserve(entities.size);
  for (int32_t row = 0; row < entities.size; ++row) {
    if (!present[row]) continue;
    boxes.push_back({SweepRows::within_limit(four_of(bases[row])), four_of(lows[row]),
                     four_of(highs[row]), row, entities.data[row]});
  }
  return Crowd(boxes);
}

}  // namespace

void sweep_blocks(const Call& call) {
  const int64_t count = declared::SweepBlocks::of(call).out.time.size;
  call.for_each_run(count, 2 * kTaskBodies, [&](int64_t world, int64_t first, int64_t end) {
    const auto given = declared::SweepBlocks::of(call, world);
    const Obstacles obstacles(given.grid);
    const SweepRows sweeps(given.sweeps, count);
    const Rows<float> times(given.out.time, count);
    const VectorRows normals(given.out.normal, count);
    const CellRows cells(given.out.what, count);
    for (int64_t row = first; row < end; ++row) {
      if (const int64_t soon = row + kLookahead; soon < end && sweeps.wanted[soon]) {
        const auto [low, high] = sweeps[soon].cells_between(0, 1, four_of(sweeps.halves[soon]));
        obstacles.expect(low, high);
      }
      const BlockContact met =
          sweeps.wanted[row] ? first_block(obstacles, sweeps[row]) : BlockContact{};
      times.set(row, met.time);
      normals.set(row, three_of(met.normal));
      cells.set(row, three_of(met.cell));
    }
  });
}

void sweep_boxes(const Call& call) {
  const int64_t count = declared::SweepBoxes::of(call).out.time.size;
  call.for_each_world([&](int64_t world, const Workers& workers) {
    const auto given = declared::SweepBoxes::of(call, world);
    const Crowd crowd = crowd_of(given.targets);
    const SweepRows sweeps(given.sweeps, count);
    const Rows<int32_t> passed(given.passed, count), numbers(given.out.what, count);
    const Rows<float> times(given.out.time, count);
    const VectorRows normals(given.out.normal, count);
    workers.for_each((count + kTaskBodies - 1) / kTaskBodies, [&](int64_t task, int) {
      const int64_t end = std::min((task + 1) * kTaskBodies, count);
      for (int64_t row = task * kTaskBodies; row < end; ++row) {
        crowd.expect_bucket(sweeps.base_at(std::min(row + 2 * kLookahead, count - 1)));
        crowd.expect_boxes(sweeps.base_at(std::min(row + kLookahead, count - 1)));
        const BoxContact met =
            sweeps.wanted[row] ? crowd.first_met(sweeps[row], passed[row]) : BoxContact{};
        times.set(row, met.time);
        normals.set(row, three_of(met.normal));
        numbers.set(row, met.number);
      }
    });
  });
}

}  // namespace voxjax
