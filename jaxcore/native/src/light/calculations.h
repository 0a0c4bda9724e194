// The three ways to light a batch: the Hytale server's two phases, and one seamless flood.
#pragma once

#include "light/borders.h"
#include "light/seeds.h"
#include "runtime.h"

namespace voxjax {

class Lighter {
 public:
  Lighter(Workers workers, const Batch& batch, int32_t* slots, uint16_t* cells)
      : workers_(workers),
        batch_(batch),
        slots_(slots),
        pool_(cells),
        states_(batch.blocks.count),
        workspaces_(workers.count(batch.blocks.count)) {}

  void light_locally(const Skyline& skyline) {
    for_each(states_.size(), [&](int64_t section, Workspace& workspace) {
      if (batch_.is_unloaded(section)) return finish(section, false, workspace);
      survey_blocks(section, workspace.planes.data(), workspace);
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
        survey_blocks(section, workspace.planes.data(), workspace);
        for (int channel = 0; channel < kChannels; ++channel) {
          offer_present_light(section, channel, workspace.flood);
          take_hops(section, channel, hops, workspace.flood);
          spread(section, channel, workspace);
        }
      }
      finish(section, false, workspace);
    });
  }

  // Sections are coloured like a chessboard. The colours take turns to pull light across their
  // faces and flood it, until a turn changes no face. A section thus reads only neighbours that
  // are at rest, and each flood stays within the processor's nearest caches.
  void light_seamlessly(const Skyline& skyline) {
    const int planes_each = Medium::plane_count(batch_.table);
    const std::unique_ptr<Plane[]> planes(new Plane[states_.size() * planes_each]);
    prefer_huge_pages(planes.get(), states_.size() * planes_each * sizeof(Plane));
    for (int turn = 0;; ++turn) {
      const bool first_visit = turn < 2;
      const std::vector<int64_t> due = start_turn(turn % 2, first_visit);
      if (due.empty() && !first_visit) break;
      for_each(due.size(), [&](int64_t task, Workspace& workspace) {
        const int64_t section = due[task];
        if (first_visit) survey_blocks(section, planes.get() + section * planes_each, workspace);
        for (int channel = 0; channel < kChannels; ++channel) {
          if (is_copy_of_red(channel)) continue;
          if (first_visit) seed(skyline, section, channel, workspace);
          pull_from_sides(section, channel, workspace.flood);
          spread(section, channel, workspace);
        }
      });
    }
    for_each(states_.size(), [&](int64_t section, Workspace& workspace) {
      finish(section, batch_.table.grey, workspace);
    });
  }

 private:
  template <typename Run>
  void for_each(int64_t tasks, Run&& run) {
    workers_.for_each(tasks, [&](int64_t task, int worker) {
      if (!workspaces_[worker]) workspaces_[worker] = std::make_unique<Workspace>(batch_.table);
      run(task, *workspaces_[worker]);
    });
  }

  bool is_copy_of_red(int channel) const {
    return batch_.table.grey && channel != 0 && channel != kSkyChannel;
  }

  void survey_blocks(int64_t section, Plane* planes, Workspace& workspace) {
    survey(batch_.table, RowReader(batch_.blocks, section), planes, states_[section].medium,
           workspace.contents);
  }

  void seed(const Skyline& skyline, int64_t section, int channel, Workspace& workspace) {
    if (channel == kSkyChannel) {
      seed_sky(batch_, skyline, section, states_[section], pool_, workspace);
    } else {
      seed_lamps(batch_.table, channel, states_[section], pool_, workspace);
    }
  }

  void spread(int64_t section, int channel, Workspace& workspace) {
    SectionState& state = states_[section];
    if (!state.light.is_open(channel)) return;
    state.bright_faces[channel] |=
        workspace.flood.run(state.medium, state.light.open(channel, pool_));
  }

  void finish(int64_t section, bool grey, Workspace& workspace) {
    slots_[section] = states_[section].light.write_cells(pool_, grey, workspace.channels);
  }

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
      const int held = light.is_open(channel) ? light.levels(channel).at(x, y, z)
                                              : light.uniform_level(channel);
      if (level <= held) continue;
      flood.raise(light.open(channel, pool_), x, y, Row{1} << z, level, *hop.material);
    }
  }

  int colour_of(int64_t section) const {
    const int32_t* key = batch_.keys + section * 3;
    return (key[0] ^ key[1] ^ key[2]) & 1;
  }

  // The neighbour on a face, or -1. One of the same colour could only come from a malformed batch.
  int64_t side_of(int64_t section, int face) const {
    const int64_t neighbour = batch_.neighbour(section, offset_of(face));
    return neighbour >= 0 && colour_of(neighbour) != colour_of(section) ? neighbour : -1;
  }

  bool shines_on(int64_t section, int face, int channel) const {
    const int64_t neighbour = side_of(section, face);
    return neighbour >= 0 && (states_[neighbour].bright_faces[channel] >> opposite(face) & 1);
  }

  // Lists the sections of a colour that have work, and forgets the offers that they last made.
  std::vector<int64_t> start_turn(int colour, bool first_visit) {
    std::vector<int64_t> due;
    for (int64_t section = 0; section < batch_.blocks.count; ++section) {
      if (colour_of(section) != colour || batch_.is_unloaded(section)) continue;
      states_[section].bright_faces = {};
      bool has_work = first_visit;
      for (int face = 0; face < kFaces; ++face) {
        for (int channel = 0; channel < kChannels && !has_work; ++channel) {
          has_work = shines_on(section, face, channel);
        }
      }
      if (has_work) due.push_back(section);
    }
    return due;
  }

  void pull_from_sides(int64_t section, int channel, Flood& flood) {
    for (int face = 0; face < kFaces; ++face) {
      if (!shines_on(section, face, channel)) continue;
      pull_across(batch_, section, face, channel, states_[side_of(section, face)].light,
                  states_[section].light, pool_, flood);
    }
  }

  Workers workers_;
  const Batch& batch_;
  int32_t* const slots_;
  SlotPool pool_;
  std::vector<SectionState> states_;
  std::vector<std::unique_ptr<Workspace>> workspaces_;
};

}  // namespace voxjax
