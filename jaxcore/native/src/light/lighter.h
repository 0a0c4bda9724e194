// The steps that every way of lighting a batch is made of.
#pragma once

#include "call.h"
#include "light/seeds.h"

namespace voxjax {

class Lighter {
 public:
  Lighter(const Workers& workers, const Batch& batch, int32_t* slots, uint16_t* cells)
      : workers_(workers),
        batch_(batch),
        slots_(slots),
        pool_(reinterpret_cast<Channels*>(cells), batch.blocks.count),
        states_(batch.blocks.count) {}

  // Keeps each section's light in the slot of its own number, so that it can be changed in place.
  void reserve_own_slots(uint16_t* cells) {
    for (size_t section = 0; section < states_.size(); ++section) {
      states_[section].light.reserve(reinterpret_cast<Channels*>(cells) + section);
    }
  }

 protected:
  template <typename Run>
  void for_each(int64_t tasks, Run&& run) {
    workers_.for_each(tasks, [&](int64_t task, int) {
      // A workspace is too large to make for every call. One that an exception leaves half used
      // is not put back.
      thread_local std::unique_ptr<Workspace> kept;
      auto workspace = kept ? std::move(kept) : std::make_unique<Workspace>();
      workspace->flood.use(batch_.table);
      run(task, *workspace);
      kept = std::move(workspace);
    });
  }

  bool is_copy_of_red(int channel) const {
    return batch_.table.grey && channel != 0 && channel != kSkyChannel;
  }

  // For a section whose medium is not needed after the present task.
  void survey_blocks(int64_t section, Workspace& workspace) {
    survey_blocks(
        section, [next = workspace.planes.data()]() mutable { return next++; }, workspace);
  }

  template <typename NewPlane>
  void survey_blocks(int64_t section, NewPlane&& new_plane, Workspace& workspace) {
    survey(batch_.table, RowReader(batch_.blocks, section), new_plane, states_[section].medium,
           workspace.contents);
  }

  void seed(const Skyline& skyline, int64_t section, int channel, Workspace& workspace) {
    if (channel == kSkyChannel) {
      seed_sky(batch_, skyline, section, states_[section], pool_, workspace);
    } else {
      seed_lamps(batch_.table, channel, states_[section], pool_, workspace);
    }
  }

  News spread(int64_t section, int channel, Workspace& workspace) {
    SectionState& state = states_[section];
    if (!state.light.is_open(channel)) return {};
    return workspace.flood.run(state.medium, state.light.open(channel, pool_));
  }

  void finish(int64_t section, bool grey, Workspace& workspace) {
    slots_[section] = states_[section].light.write_cells(pool_, grey, workspace.channels);
  }

  const Workers& workers_;
  const Batch& batch_;
  int32_t* const slots_;
  SlotPool pool_;
  std::vector<SectionState> states_;
};

}  // namespace voxjax
