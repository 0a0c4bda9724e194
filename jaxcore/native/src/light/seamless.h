// One exact flood over a whole batch.
//
// Sections are coloured like a chessboard. The colours take turns to pull light across their faces
// and flood it, until a turn changes no face. A section thus reads only neighbours that are at
// rest, and each flood stays within the processor's nearest caches.
#pragma once

#include "light/borders.h"
#include "light/lighter.h"

namespace voxjax {

class SeamlessLighter : public Lighter {
 public:
  using Lighter::Lighter;

  void light_seamlessly(const Skyline& skyline) {
    for (int turn = 0;; ++turn) {
      const bool first_visit = turn < 2;
      const std::vector<int64_t> due = start_turn(turn % 2, first_visit);
      if (due.empty() && !first_visit) break;
      for_each(due.size(), [&](int64_t task, Workspace& workspace) {
        if (first_visit) light_from_within(skyline, due[task], workspace);
        light_from_sides(due[task], workspace);
      });
    }
    for_each(states_.size(), [&](int64_t section, Workspace& workspace) {
      finish(section, batch_.table.grey, workspace);
    });
  }

 private:
  void light_from_within(const Skyline& skyline, int64_t section, Workspace& workspace) {
    survey_blocks(section, [&] { return planes_.claim(); }, workspace);
    Border& border = *(borders_[section] = border_arena_.claim());
    border.start(workspace.contents, states_[section].medium);
    for (int channel = 0; channel < kChannels; ++channel) {
      if (is_copy_of_red(channel)) continue;
      seed(skyline, section, channel, workspace);
      const int level = states_[section].light.uniform_level(channel);
      if (level) border.publish_uniform(channel, level);
      spread_and_publish(section, channel, workspace);
    }
  }

  void light_from_sides(int64_t section, Workspace& workspace) {
    for (int channel = 0; channel < kChannels; ++channel) {
      for (int face = 0; face < kFaces; ++face) {
        if (!shines_on(section, face, channel)) continue;
        pull_across(batch_, section, face, channel, *borders_[side_of(section, face)],
                    *borders_[section], states_[section].light, pool_, workspace.flood);
      }
      spread_and_publish(section, channel, workspace);
    }
  }

  void spread_and_publish(int64_t section, int channel, Workspace& workspace) {
    const News news = spread(section, channel, workspace);
    if (news.faces)
      borders_[section]->publish(channel, states_[section].light.levels(channel), news);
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
    return neighbour >= 0 && borders_[neighbour] &&
           (borders_[neighbour]->news[channel] >> opposite(face) & 1);
  }

  // Lists the sections of a colour that have work, and forgets the offers that they last made.
  std::vector<int64_t> start_turn(int colour, bool first_visit) {
    std::vector<int64_t> due;
    for (int64_t section = 0; section < batch_.blocks.count; ++section) {
      if (colour_of(section) != colour || batch_.is_unloaded(section)) continue;
      if (borders_[section]) borders_[section]->news = {};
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

  const int64_t most_planes_ = batch_.blocks.count * Medium::plane_count(batch_.table);
  const Scratch<Plane> plane_memory_{most_planes_};
  const Scratch<Border> border_memory_{batch_.blocks.count};
  Arena<Plane> planes_{plane_memory_.items(), most_planes_};
  Arena<Border> border_arena_{border_memory_.items(), batch_.blocks.count};
  std::vector<Border*> borders_ = std::vector<Border*>(batch_.blocks.count);  // once visited
};

}  // namespace voxjax
