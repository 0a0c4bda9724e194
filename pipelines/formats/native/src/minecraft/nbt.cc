// Walks NBT, and notes where the wanted tags lie. `formats/minecraft/outline.py` has the twin, and
// explains the rows.

#include "minecraft/nbt.h"

namespace voxjax::minecraft {
namespace {

constexpr int kUnnamed = -1, kSkipped = -2;

struct Row {
  int32_t parent, name;
  Tag tag;
};

// Which tags get a row.
struct Wanted {
  const uint8_t* names;  // end to end, each after a byte with its length
  int name_count;
  int first_opaque;  // what lies within the names from this one on is passed over
  int open_depth;    // down to here, every name is wanted
  int64_t most;
};

class Walker {
 public:
  Walker(const uint8_t* data, int64_t size, Wanted wanted, Row* rows, int64_t room)
      : nbt_(data, size), wanted_(wanted), rows_(rows), room_(room) {}

  int64_t walk() {
    const int32_t kind = nbt_.number(1);
    nbt_.take(nbt_.number(2));
    visit({-1, kUnnamed, {kind, 0, nbt_.place(), 0}}, 0);
    return found_;
  }

 private:
  void count_items(int64_t count) {
    if ((items_ += count) > wanted_.most) throw kTooMany;
  }

  int find_name(std::string_view name, int depth) const {
    const uint8_t* wanted = wanted_.names;
    for (int place = 0; place < wanted_.name_count; ++place, wanted += 1 + *wanted) {
      if (name == std::string_view(reinterpret_cast<const char*>(wanted + 1), *wanted))
        return place;
    }
    return depth < wanted_.open_depth ? kUnnamed : kSkipped;
  }

  void visit(Row row, int depth) {
    if (depth > kDeepest) throw kTooDeep;
    const int own = found_++;
    const bool is_opened = row.name < wanted_.first_opaque;
    if (is_opened && row.tag.kind == kCompound) {
      visit_children(own, depth);
    } else if (is_opened && row.tag.kind == kList) {
      visit_items(own, depth);
    } else {
      nbt_.skip(row.tag, depth);
    }
    row.tag.end = nbt_.place();
    if (own < room_) rows_[own] = row;
  }

  void visit_children(int own, int depth) {
    nbt_.for_each_child([&](std::string_view text, const Tag& child) {
      if (const int name = find_name(text, depth); name == kSkipped) {
        nbt_.skip(child, depth + 1);
      } else {
        count_items(1);
        visit({own, name, child}, depth + 1);
      }
    });
  }

  void visit_items(int own, int depth) {
    const int32_t kind = nbt_.number(1);
    const int64_t count = nbt_.number(4);
    count_items(count);
    for (int64_t item = 0; item < count; ++item) {
      visit({own, kUnnamed, {kind, nbt_.place(), nbt_.place(), 0}}, depth + 1);
    }
  }

  NbtReader nbt_;
  const Wanted wanted_;
  Row* const rows_;
  const int64_t room_;
  int64_t found_ = 0, items_ = 0;
};

}  // namespace

// Returns the number of rows, which may be more than there was room for, or a negated `Fault`.
VOXJAX_EXPORT int64_t voxjax_find_tags(const uint8_t* data, int64_t size, const uint8_t* names,
                                       int name_count, int first_opaque, int open_depth,
                                       int64_t most, int32_t* rows, int64_t room) {
  try {
    const Wanted wanted{names, name_count, first_opaque, open_depth, most};
    return Walker(data, size, wanted, reinterpret_cast<Row*>(rows), room).walk();
  } catch (Fault fault) {
    return -int64_t(fault);
  }
}

}  // namespace voxjax::minecraft
