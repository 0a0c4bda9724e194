// The rows of each call about movers in one world: how they come out of their buffers, and how
// their results go in. Making a job checks sizes and reads no buffer, for those may be on a GPU.
#pragma once

#include "movers/crowd.h"
#include "movers/players.h"

namespace voxjax {

class OverlapJob {
 public:
  VOXJAX_ANYWHERE explicit OverlapJob(const declared::FirstOverlaps& given)
      : rows_(given.out.block.size),
        origin_cells_(given.bodies.origin_cell, rows_),
        cells_(given.out.cell, rows_),
        starts_(given.bodies.start, rows_),
        ends_(given.bodies.end, rows_),
        sizes_(given.bodies.size, rows_),
        stopped_by_(given.bodies.stopped_by, rows_),
        ids_(given.out.block, rows_),
        are_points_(given.are_points) {}

  VOXJAX_ANYWHERE int64_t rows() const { return rows_; }

  VOXJAX_ANYWHERE void run(const Obstacles& obstacles, int64_t row) const {
    const Body body = {four_of(origin_cells_[row]), four_of(starts_[row]), four_of(ends_[row]),
                       four_of(sizes_[row]),        stopped_by_[row],      are_points_};
    const Overlap overlap = body.stopped_by ? obstacles.first_overlap(body) : Overlap{};
    ids_.set(row, overlap.id);
    cells_.set(row, three_of(overlap.cell));
  }

 private:
  int64_t rows_;
  CellRows origin_cells_, cells_;
  VectorRows starts_, ends_, sizes_;
  Rows<int32_t> stopped_by_, ids_;
  bool are_points_;
};

// The buffers of jaxcore.Players.
struct PlayerRows {
  VOXJAX_ANYWHERE PlayerRows(const declared::Players& players, int64_t count)
      : positions(players.position, count),
        velocities(players.velocity, count),
        climbing(players.climbing, count),
        ladders(players.ladder, count),
        dead(players.dead, count),
        on_ground(players.on_ground, count),
        impact_speeds(players.impact_speed, count),
        fluids(players.fluid, count) {}

  VOXJAX_ANYWHERE Player operator[](int64_t row) const {
    return {four_of(positions[row]),
            four_of(velocities[row]),
            climbing[row],
            four_of(ladders[row]),
            dead[row],
            on_ground[row],
            impact_speeds[row],
            fluids[row]};
  }

  VOXJAX_ANYWHERE void set(int64_t row, const Player& player) const {
    positions.set(row, three_of(player.position));
    velocities.set(row, three_of(player.velocity));
    climbing.set(row, player.climbing);
    ladders.set(row, three_of(player.ladder));
    dead.set(row, player.dead);
    on_ground.set(row, player.on_ground);
    impact_speeds.set(row, player.impact_speed);
    fluids.set(row, player.fluid);
  }

  VectorRows positions, velocities;
  Rows<bool> climbing;
  CellRows ladders;
  Rows<bool> dead, on_ground;
  Rows<float> impact_speeds;
  Rows<int32_t> fluids;
};

class PlayerJob {
 public:
  VOXJAX_ANYWHERE explicit PlayerJob(const declared::StepPlayers& given)
      : rows_(given.out.position.rows(3)),
        ladders_(given.ladders),
        physics_(given.physics, 1),
        motion_(given.motion, 1),
        before_(given.players, rows_),
        after_(given.out, rows_),
        sines_(given.sines, rows_),
        cosines_(given.cosines, rows_),
        forwards_(given.forward, rows_),
        rights_(given.right, rows_),
        jumps_(given.jump, rows_),
        sprints_(given.sprint, rows_),
        sizes_(given.sizes, rows_),
        origin_cells_(given.origin_cells, rows_) {
    require(ladders_.size % 2 == 0, "an x and a z for each ladder");
  }

  VOXJAX_ANYWHERE int64_t rows() const { return rows_; }

  VOXJAX_ANYWHERE void run(const Obstacles& obstacles, int64_t row) const {
    Player player = before_[row];
    const Controls controls = {sines_[row],  cosines_[row], forwards_[row],
                               rights_[row], jumps_[row],   sprints_[row]};
    Tick{obstacles,
         ladders_,
         physics_.shared(),
         motion_.shared(),
         four_of(origin_cells_[row]),
         four_of(sizes_[row]),
         controls,
         player}
        .run();
    after_.set(row, player);
  }

 private:
  int64_t rows_;
  Span<int32_t> ladders_;
  Rows<float, PlayerPhysics> physics_;
  Rows<float, MinecraftMotion> motion_;
  PlayerRows before_, after_;
  Rows<float> sines_, cosines_, forwards_, rights_;
  Rows<bool> jumps_, sprints_;
  VectorRows sizes_;
  CellRows origin_cells_;
};

// The buffers of `Sweeps` in jaxcore/movers/sweeps.py.
struct SweepRows {
  VOXJAX_ANYWHERE SweepRows(const declared::Sweeps& sweeps, int64_t count)
      : bases(sweeps.base, count),
        middles(sweeps.middle, count),
        halves(sweeps.half, count),
        moves(sweeps.move, count),
        skins(sweeps.skin, count),
        wanted(sweeps.wanted, count) {}

  VOXJAX_ANYWHERE Sweep operator[](int64_t row) const {
    return {base_at(row), four_of(middles[row]), four_of(halves[row]), four_of(moves[row]),
            skins[row]};
  }

  VOXJAX_ANYWHERE FourInts base_at(int64_t row) const { return within_limit(four_of(bases[row])); }

  VOXJAX_ANYWHERE static FourInts within_limit(FourInts cell) {
    return lesser(greater(cell, FourInts{} - kCoordinateLimit), FourInts{} + kCoordinateLimit);
  }

  CellRows bases;
  VectorRows middles, halves, moves;
  Rows<float> skins;
  Rows<bool> wanted;
};

class BlockSweepJob {
 public:
  VOXJAX_ANYWHERE explicit BlockSweepJob(const declared::SweepBlocks& given)
      : rows_(given.out.time.size),
        sweeps_(given.sweeps, rows_),
        times_(given.out.time, rows_),
        normals_(given.out.normal, rows_),
        cells_(given.out.what, rows_) {}

  VOXJAX_ANYWHERE int64_t rows() const { return rows_; }
  VOXJAX_ANYWHERE const SweepRows& sweeps() const { return sweeps_; }

  VOXJAX_ANYWHERE void run(const Obstacles& obstacles, int64_t row) const {
    const BlockContact met =
        sweeps_.wanted[row] ? first_block(obstacles, sweeps_[row]) : BlockContact{};
    times_.set(row, met.time);
    normals_.set(row, three_of(met.normal));
    cells_.set(row, three_of(met.cell));
  }

 private:
  int64_t rows_;
  SweepRows sweeps_;
  Rows<float> times_;
  VectorRows normals_;
  CellRows cells_;
};

// The buffers of `Targets` in jaxcore/movers/sweeps.py.
struct TargetRows {
  VOXJAX_ANYWHERE explicit TargetRows(const declared::Targets& targets)
      : count(targets.entity.size),
        entities(targets.entity, count),
        bases(targets.base, count),
        lows(targets.low, count),
        highs(targets.high, count),
        are_present(targets.is_present, count) {
    require(targets.entity.size < 1 << 29, "a fair number of boxes");
  }

  VOXJAX_ANYWHERE TargetBox operator[](int32_t row) const {
    return {SweepRows::within_limit(four_of(bases[row])), four_of(lows[row]), four_of(highs[row]),
            row, entities[row]};
  }

  int32_t count;
  Rows<int32_t> entities;
  CellRows bases;
  VectorRows lows, highs;
  Rows<bool> are_present;
};

class BoxSweepJob {
 public:
  VOXJAX_ANYWHERE explicit BoxSweepJob(const declared::SweepBoxes& given)
      : rows_(given.out.time.size),
        sweeps_(given.sweeps, rows_),
        passed_(given.passed, rows_),
        numbers_(given.out.what, rows_),
        times_(given.out.time, rows_),
        normals_(given.out.normal, rows_) {}

  VOXJAX_ANYWHERE int64_t rows() const { return rows_; }
  VOXJAX_ANYWHERE const SweepRows& sweeps() const { return sweeps_; }

  template <typename Boxes>
  VOXJAX_ANYWHERE void run(const CrowdIndex& index, const Boxes& boxes, int64_t row) const {
    const BoxContact met =
        sweeps_.wanted[row] ? index.first_met(boxes, sweeps_[row], passed_[row]) : BoxContact{};
    times_.set(row, met.time);
    normals_.set(row, three_of(met.normal));
    numbers_.set(row, met.number);
  }

 private:
  int64_t rows_;
  SweepRows sweeps_;
  Rows<int32_t> passed_, numbers_;
  Rows<float> times_;
  VectorRows normals_;
};

}  // namespace voxjax
