// One tick of one player. jaxcore/movers/player_tick.py is its portable twin, which makes
// every test for every player. This one stops at the first that is free.
#pragma once

#include <utility>

#include "movers/minecraft.h"

namespace voxjax {

struct Player {
  Four position, velocity;
  bool climbing;
  FourInts ladder;
  bool dead, on_ground;
  float impact_speed;
  int32_t fluid;
};

struct Tick {
  const Obstacles& obstacles;
  const Span<int32_t> ladders;  // the x and z that each state's ladder faces
  const PlayerPhysics& physics;
  const MinecraftMotion& motion;
  const FourInts origin_cell;
  const Four size;
  const Controls controls;
  Player& player;

  VOXJAX_ANYWHERE void run() {
    if (player.dead) return;
    player.impact_speed = 0;
    physics.follows_minecraft > 0 ? move_as_in_minecraft() : move_as_in_legacy_shell();
    const float bottom = wrapping_difference(obstacles.bottom(), origin_cell[1]);
    player.dead = player.position[1] < bottom - physics.deadly_depth;
  }

 private:
  using Facing = std::array<int32_t, 2>;

  static constexpr float kRungTolerance = 1e-4f;  // feet this little below a cell are in it

  static constexpr float kGrain = 1.0f / 64;  // of the heights that a player settles at

  VOXJAX_ANYWHERE static Four raised(Four point, float height) {
    return point + Four{0, height, 0};
  }
  VOXJAX_ANYWHERE static Four at_height(Four point, float height) {
    return Four{point[0], height, point[2]};
  }

  VOXJAX_ANYWHERE void move_as_in_legacy_shell() {
    if (controls.jump) jump();
    const bool climbs = player.climbing;
    const Four before = player.velocity;
    accelerate();
    const Four step = ((climbs ? Four{0, before[1], 0} : before) + player.velocity) / 2;
    walk(Four{1, 0, 0}, step[0]);
    walk(Four{0, 0, 1}, step[2]);
    player.velocity *= Four{physics.drag, climbs ? physics.climb_drag : 1, physics.drag};
    rise_by(step[1], climbs);
    if (climbs) hold_on();
    player.fluid = immersion().fluid;
  }

  VOXJAX_ANYWHERE void move_as_in_minecraft() {
    const MinecraftRules rules = {physics, motion, controls, immersion(), can_push_off()};
    const Four step = player.velocity = rules.before_move(player.velocity);
    bool pushes = walk(Four{1, 0, 0}, step[0]);
    pushes |= walk(Four{0, 0, 1}, step[2]);
    rise_by(step[1], /*climbs=*/false);
    const Immersion around = immersion();
    player.velocity =
        rules.after_move(player.velocity, around.is_climbed && (pushes || controls.jump));
    const Four shore = player.position + at_height(step, motion.shore_height);
    if (rules.around.fluid && pushes && !on_way_to(shore).id)
      player.velocity[1] = motion.shore_speed;
    if (player.on_ground) player.velocity[1] = std::max(player.velocity[1], 0.0f);
    player.climbing = around.is_climbed, player.fluid = around.fluid;
    if (around.is_climbed) player.ladder = around.cell;
  }

  VOXJAX_ANYWHERE Immersion immersion() const {
    const Four feet = raised(player.position, kRungTolerance);
    const Four head = raised(player.position, size[1] - kRungTolerance);
    return immersion_of(obstacles, origin_cell + whole_below(feet),
                        origin_cell + whole_below(head));
  }

  VOXJAX_ANYWHERE bool is_near_ground() const {
    return on_way_to(raised(player.position, -physics.jump_reach)).id;
  }
  VOXJAX_ANYWHERE bool can_push_off() const { return player.velocity[1] <= 0 && is_near_ground(); }

  VOXJAX_ANYWHERE Overlap on_way_to(const Four& end) const {
    return obstacles.first_overlap(
        {origin_cell, player.position, end, size, kPlayers | kWall, false});
  }

  VOXJAX_ANYWHERE Facing facing_of(int32_t id) const {
    if (2 * id >= ladders.size) return {};
    return {ladders.data[2 * id], ladders.data[2 * id + 1]};
  }

  VOXJAX_ANYWHERE void jump() {
    if (std::exchange(player.climbing, false)) {
      player.velocity[1] = physics.climb_jump_speed;
    } else if (can_push_off()) {
      player.velocity[1] = physics.jump_speed;
    }
  }

  VOXJAX_ANYWHERE void accelerate() {
    Four& velocity = player.velocity;
    if (player.climbing) {
      velocity = Four{
          0, velocity[1] + physics.climb_acceleration * std::clamp(controls.forward, -1.0f, 1.0f),
          0};
      return;
    }
    velocity += physics.acceleration * controls.wish();
    velocity[1] = std::min(std::max(velocity[1] - physics.gravity, -physics.terminal_speed),
                           physics.terminal_speed);
  }

  // Takes the step along one horizontal axis, or else the same step up a ramp or onto a ledge.
  // Returns whether it was blocked.
  VOXJAX_ANYWHERE bool walk(Four along, float step) {
    if (step == 0) return false;
    const Four level = where(along != 0, player.position + step, player.position);
    const Overlap obstacle = on_way_to(level);
    if (!obstacle.id) {
      player.position = level;
      return false;
    }
    const bool steps = physics.step_height > 0;
    const Four above =
        steps ? onto_ledge(level) : raised(level, std::abs(step) + physics.ramp_lift);
    const bool is_blocked = on_way_to(above).id;
    if (!is_blocked) player.position = above;
    const float drag = is_blocked ? physics.impact_drag : physics.ramp_drag;
    player.velocity = where(along != 0, player.velocity * drag, player.velocity);
    if (grabs(obstacle)) player.climbing = true, player.ladder = obstacle.cell;
    return is_blocked;
  }

  // Only a player who stands can step up. For any other this is the place that was blocked.
  VOXJAX_ANYWHERE Four onto_ledge(Four level) const {
    if (!on_way_to(raised(player.position, -2 * kGrain)).id) return level;
    return settled(raised(level, physics.step_height), level[1]);
  }

  // Lowers the soles from `top` until they rest on something, which lies above `blocked`.
  VOXJAX_ANYWHERE Four settled(Four top, float blocked) const {
    const FourInts grains = whole_below(Four{blocked, -top[1]} / kGrain);
    int64_t low = grains[0], high = -int64_t{grains[1]};
    while (high - low > 1) {
      const int64_t middle = (low + high) >> 1;
      const Body soles = {
          origin_cell,      top,  at_height(top, middle * kGrain), at_height(size, 0),
          kPlayers | kWall, false};
      (obstacles.first_overlap(soles).id ? low : high) = middle;
    }
    return at_height(top, std::min(high * kGrain, top[1]));
  }

  VOXJAX_ANYWHERE bool grabs(const Overlap& obstacle) const {
    const auto [x, z] = facing_of(obstacle.id);
    if (x == z || !(controls.forward > 0) || physics.follows_minecraft > 0) return false;
    const auto off_middle = [&](int axis) {
      return player.position[axis] - floats_of(obstacle.cell - origin_cell)[axis] - 0.5f;
    };
    return std::abs(x * controls.sine + z * controls.cosine) >= physics.ladder_alignment &&
           std::abs(z * off_middle(0) + x * off_middle(2)) <= physics.ladder_reach;
  }

  VOXJAX_ANYWHERE void rise_by(float step, bool climbs) {
    const Four end = raised(player.position, step);
    const bool is_blocked = step != 0 && on_way_to(end).id, lands = is_blocked && step < 0;
    const bool may_rest = step == 0 || (step < 0 && player.on_ground);
    if (lands && !player.on_ground) player.impact_speed = -step;
    if (!is_blocked) player.position = end;
    player.on_ground = lands || (may_rest && is_near_ground());
    if (!is_blocked) return;
    if (physics.step_height > 0 && step < 0) player.position = settled(player.position, end[1]);
    player.velocity[1] *= physics.impact_drag;
    player.climbing &= !(climbs && step < 0);
  }

  // Ends a climb where the ladder does, with the feet level with that end.
  VOXJAX_ANYWHERE void hold_on() {
    FourInts rung = player.ladder;
    rung[1] = (origin_cell + whole_below(player.position + kRungTolerance))[1];
    const Facing held = facing_of(obstacles.id_of(player.ladder));
    if (held != Facing{} && held == facing_of(obstacles.id_of(rung))) {
      player.ladder = rung;
      return;
    }
    const Four level = at_height(player.position, std::nearbyint(player.position[1]));
    if (!on_way_to(level).id) player.position = level;
    player.climbing = false;
  }
};

}  // namespace voxjax
