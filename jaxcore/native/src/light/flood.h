// Floods one channel within one section, from the brightest level down.
//
// A cell that has reached its level *offers* that level, less its cost of leaving, to its six
// neighbours. Offers wait in a plane per level. Since costs are positive, all offers of a level are
// in before that level's turn comes, and no cell is raised twice.
#pragma once

#include <utility>

#include "light/medium.h"

namespace voxjax {

// Where cells made new offers in a flood.
struct News {
  int faces = 0;
  Row layers = 0;
};

class Flood {
 public:
  void use(const LightTable& table) { table_ = &table; }

  // Raises those of a row's cells that are below `level`. They cost `leave` to leave.
  void raise(Levels& levels, int x, int y, Row candidates, int level, int leave) {
    const Row cells = levels.raise(x, y, candidates, level);
    const int offer = level - leave;
    if (offer <= 0 || !cells) return;
    offers_[offer].cells[y][x] |= cells;
    offers_[offer].layers |= Row{1} << y;
    offering_[x] |= cells;
    offering_layers_ |= Row{1} << y;
  }

  // Lets cells of one layer, which hold `level`, shine on their neighbours.
  void offer(const Medium& medium, int y, const Layer& cells, int level) {
    const Costs& costs = table_->leave_costs;
    for (int place = 0; place < costs.count; ++place) {
      const int offer = level - costs.values[place];
      if (offer <= 0 || !medium.leave[place].has_layer(y)) continue;
      const Layer leaving = cells & medium.leave[place][y];
      const Row layer = Row{leaving.any()} << y;
      offers_[offer].cells[y] |= leaving;
      offers_[offer].layers |= layer;
      offering_ |= leaving;
      offering_layers_ |= layer;
    }
  }

  // Spreads all that was offered.
  News run(const Medium& medium, Levels& levels) {
    if (!offering_layers_) return {};
    [&]<int... Step>(std::integer_sequence<int, Step...>) {
      (settle<kFullLevel - 1 - Step>(medium, levels), ...);
    }(std::make_integer_sequence<int, kFullLevel - 1>());

    const Row layers = std::exchange(offering_layers_, 0);
    const Layer seen_from_above = std::exchange(offering_, Layer{});
    const int faces = (seen_from_above[0] != 0) | (seen_from_above[kSide - 1] != 0) << 1 |
                      (layers & 1) << 2 | (layers >> (kSide - 1)) << 3 |
                      (seen_from_above.column(0) != 0) << 4 |
                      (seen_from_above.column(kSide - 1) != 0) << 5;
    return {faces, layers};
  }

 private:
  // Cells outside `layers` are all clear, and each use leaves the whole plane so.
  struct Pending {
    PaddedPlane cells;
    Row layers = 0;
  };

  static Layer neighbours_of(const PaddedPlane& cells, int y) {
    return cells.shifted(y, -1) | cells.shifted(y, 1) | cells[y - 1] | cells[y + 1] |
           cells[y] << 1 | cells[y] >> 1;
  }

  static Layer neighbours_of(const PaddedPlane& cells, int y, const Seals& seals) {
    const auto& [along_x, along_y, along_z] = seals;
    return (cells.shifted(y, -1) & ~along_x.shifted(y, -1)) | (cells.shifted(y, 1) & ~along_x[y]) |
           (cells[y - 1] & ~along_y[y - 1]) | (cells[y + 1] & ~along_y[y]) |
           (cells[y] & ~along_z[y]) << 1 | (cells[y] >> 1 & ~along_z[y]);
  }

  // Returns the cells of `offered` that take `level` as it is, and defers those that charge for
  // entry to the level that is left.
  Layer admit(const Medium& medium, int y, const Layer& offered, int level) {
    const Costs& costs = table_->enter_costs;
    Layer admitted{};
    for (int place = 0; place < costs.count; ++place) {
      const int left = level - costs.values[place];
      if (left <= 0 || !medium.enter[place].has_layer(y)) continue;
      const Layer entering = offered & medium.enter[place][y];
      if (left == level) {
        admitted = entering;
      } else {
        deferred_[left].cells[y] |= entering;
        deferred_[left].layers |= Row{entering.any()} << y;
      }
    }
    return admitted;
  }

  // The level is a template argument because comparing with a constant is one operation a digit.
  template <int Level>
  VOXJAX_FLATTEN void settle(const Medium& medium, Levels& levels) {
    Pending& offers = offers_[Level];
    Pending& deferred = deferred_[Level];
    const Row layers = offers.layers | offers.layers << 1 | offers.layers >> 1 | deferred.layers;
    for_each_bit(layers, [&](int y) {
      const Layer offered = medium.seals ? neighbours_of(offers.cells, y, *medium.seals)
                                         : neighbours_of(offers.cells, y);
      Layer reached = admit(medium, y, offered, Level);
      if (deferred.layers >> y & 1) reached |= std::exchange(deferred.cells[y], Layer{});
      const Layer raised = reached & cells_below<Level>(levels.layers[y]);
      assign<Level>(levels.layers[y], raised);
      offer(medium, y, raised, Level);
    });
    for_each_bit(offers.layers, [&](int y) { offers.cells[y] = Layer{}; });
    offers.layers = deferred.layers = 0;
  }

  const LightTable* table_ = nullptr;
  std::array<Pending, kFullLevel> offers_, deferred_;
  Layer offering_{};  // every cell that has made an offer, flattened along y
  Row offering_layers_ = 0;
};

}  // namespace voxjax
