// What Minecraft's player does to its velocity before and after a move. jaxcore/movers/minecraft.py
// is its portable twin.
#pragma once

#include "movers/overlap.h"

namespace voxjax {

using declared::MinecraftMotion;
using declared::PlayerPhysics;  // `ladder_alignment` is the cosine of the ladder's angle

struct Controls {
  float sine, cosine;  // of the yaw
  float forward, right;
  bool jump, sprint;

  VOXJAX_ANYWHERE bool sprints() const { return sprint && forward > 0; }

  // Returns the level direction that they ask for, of length 1 at the most.
  VOXJAX_ANYWHERE Four wish() const {
    const float length = std::sqrt(std::max(forward * forward + right * right, 1.0f));
    return Four{right * cosine - forward * sine, 0, -right * sine - forward * cosine} / length;
  }
};

// What a player is in.
struct Immersion {
  FourInts cell;  // of the feet
  int32_t fluid;  // the id of a block with fluid, or 0
  bool is_lava, is_climbed;
};

VOXJAX_ANYWHERE inline Immersion immersion_of(const Obstacles& obstacles, FourInts feet,
                                              FourInts head) {
  const auto traits_of = [&](uint16_t id) { return obstacles.shapes().traits_of(id); };
  const uint16_t at_feet = obstacles.id_of(feet);
  const int32_t own = traits_of(at_feet);
  const uint16_t wet = own & kFluid || head[1] == feet[1] ? at_feet : obstacles.id_of(head);
  bool is_climbed = own & kClimbed;
  if (own & kOpenTrapdoor) {
    const int32_t below = traits_of(obstacles.id_of(feet - FourInts{0, 1, 0}));
    is_climbed = below & kClimbed && own & kFacing && (below & kFacing) == (own & kFacing);
  }
  return {feet, traits_of(wet) & kFluid ? wet : 0, (traits_of(wet) & kLava) != 0, is_climbed};
}

struct MinecraftRules {
  const PlayerPhysics& physics;
  const MinecraftMotion& motion;
  const Controls& controls;
  const Immersion around;  // as the tick began
  const bool stands;

  VOXJAX_ANYWHERE Four before_move(Four velocity) const {
    if (around.fluid) {
      return velocity + motion.swim_acceleration * controls.wish() +
             Four{0, controls.jump ? motion.swim_rise : 0};
    }
    if (controls.jump && stands) {
      velocity[1] = physics.jump_speed;
      if (controls.sprints())
        velocity -= motion.sprint_leap * Four{controls.sine, 0, controls.cosine};
    }
    const float acceleration = stands ? physics.acceleration : motion.air_acceleration;
    velocity += acceleration * (controls.sprints() ? motion.sprint_factor : 1) * controls.wish();
    if (!around.is_climbed) return velocity;
    const float limit = motion.climb_limit;
    return lesser(greater(velocity, Four{} - limit), Four{limit, INFINITY, limit});
  }

  VOXJAX_ANYWHERE Four after_move(Four velocity, bool climbs_up) const {
    if (climbs_up) velocity[1] = motion.climb_speed;
    if (around.is_lava) return velocity * motion.lava_drag - Four{0, motion.lava_gravity};
    if (around.fluid && controls.sprints()) {
      return velocity * Four{motion.water_sprint_drag, motion.water_drag, motion.water_sprint_drag};
    }
    if (around.fluid) return velocity * motion.water_drag - Four{0, motion.water_gravity};
    const float drag = stands ? physics.drag : motion.air_drag;
    const float rise =
        std::max((velocity[1] - physics.gravity) * motion.fall_drag, -physics.terminal_speed);
    return Four{velocity[0] * drag, rise, velocity[2] * drag};
  }
};

}  // namespace voxjax
