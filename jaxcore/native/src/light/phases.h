// The Hytale server's two phases. In each of them, every section is lit on its own.
#pragma once

#include "light/hops.h"
#include "light/lighter.h"

namespace voxjax {

class PhaseLighter : public Lighter {
 public:
  using Lighter::Lighter;

  void light_locally(const Skyline& skyline) {
    for_each(states_.size(), [&](int64_t section, Workspace& workspace) {
      if (batch_.is_unloaded(section)) return finish(section, false, workspace);
      survey_blocks(section, workspace);
      for (int channel = 0; channel < kChannels; ++channel) {
        if (is_copy_of_red(channel)) continue;
        seed(skyline, section, channel, workspace);
        spread(section, channel, workspace);
      }
      finish(section, batch_.table.grey, workspace);
    });
  }

  void light_globally(const Sections& local) {
    for_each(states_.size(), [&](int64_t section, Workspace& workspace) {
      const std::vector<Hop> hops = hops_into(section, local);
      if (local.is_uniform(section)) {
        states_[section].light.set_uniform(local.uniform_value(section));
      } else {
        states_[section].light.read_cells(local.dense(section), pool_);
      }
      if (!hops.empty() || !local.is_uniform(section)) {
        survey_blocks(section, workspace);
        for (int channel = 0; channel < kChannels; ++channel) {
          offer_present_light(section, channel, workspace.flood);
          take_hops(section, channel, hops, workspace.flood);
          spread(section, channel, workspace);
        }
      }
      finish(section, false, workspace);
    });
  }

 private:
  std::vector<Hop> hops_into(int64_t section, const Sections& local) const {
    std::vector<Hop> hops;
    for (int place = 0; place < kNeighbourhood; ++place) {
      const Offset offset = {place / 9 - 1, place / 3 % 3 - 1, place % 3 - 1};
      if (offset != Offset{}) list_hops(batch_, local, section, offset, hops);
    }
    return hops;
  }

  // Local light that a caller hands in need not be at rest under this table.
  void offer_present_light(int64_t section, int channel, Flood& flood) {
    const SectionState& state = states_[section];
    if (!state.light.is_open(channel)) return;
    for (int y = 0; y < kSide; ++y) {
      const LevelLayer& digits = state.light.levels(channel).layers[y];
      Layer remaining = digits[1] | digits[2] | digits[3];
      for (int level = kFullLevel; remaining.any(); --level) {
        const Layer cells = cells_at(digits, level);
        flood.offer(state.medium, y, cells, level);
        remaining = remaining & ~cells;
      }
    }
  }

  void take_hops(int64_t section, int channel, const std::vector<Hop>& hops, Flood& flood) {
    SectionLight& light = states_[section].light;
    for (const Hop& hop : hops) {
      const auto [x, y, z] = hop.cell;
      const int level = level_in(hop.light, channel) - hop.cost;
      if (level <= light.at(channel, x, y, z)) continue;
      flood.raise(light.open(channel, pool_), x, y, Row{1} << z, level, hop.leave);
    }
  }
};

}  // namespace voxjax
