// Walks NBT, and notes where the wanted tags lie. `formats/minecraft/outline.py` has the twin, and
// explains the rows.

#include <cstring>

#include "codecs.h"

namespace voxjax {
namespace {

enum Kind {
  kEnd,
  kByte,
  kShort,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kByteArray,
  kString,
  kList,
  kCompound,
  kIntArray,
  kLongArray
};

// Thrown, and returned negated. The twin has the same numbers.
enum Fault { kCutShort = 1, kTooDeep, kTooMany, kUnknownKind };

constexpr int kDeepest = 512;
constexpr int kUnnamed = -1, kSkipped = -2;

struct Row {
  int32_t parent, name, kind, head, start, end;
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
      : data_(data), size_(size), wanted_(wanted), rows_(rows), room_(room) {}

  int64_t walk() {
    const int kind = number(1);
    take(number(2));
    visit({-1, kUnnamed, kind, 0, 0, 0}, 0);
    return found_;
  }

 private:
  const uint8_t* take(int64_t count) {
    if (count > size_ - place_) throw kCutShort;
    place_ += count;
    return data_ + place_ - count;
  }

  int64_t number(int size) {
    int64_t value = 0;
    for (const uint8_t* byte = take(size); size > 0; --size) value = value << 8 | *byte++;
    return value;
  }

  void count_items(int64_t count) {
    if ((items_ += count) > wanted_.most) throw kTooMany;
  }

  int find_name(const uint8_t* name, int length, int depth) const {
    const uint8_t* wanted = wanted_.names;
    for (int place = 0; place < wanted_.name_count; ++place, wanted += 1 + *wanted) {
      if (*wanted == length && std::memcmp(wanted + 1, name, length) == 0) return place;
    }
    return depth < wanted_.open_depth ? kUnnamed : kSkipped;
  }

  void visit(Row row, int depth) {
    if (depth > kDeepest) throw kTooDeep;
    const int own = row.name == kSkipped ? kSkipped : found_++;
    row.start = place_;
    pass_payload(row.kind, row.name < wanted_.first_opaque ? own : kSkipped, depth);
    row.end = place_;
    if (own != kSkipped && own < room_) rows_[own] = row;
  }

  void pass_payload(int kind, int own, int depth) {
    constexpr int kSizes[] = {0, 1, 2, 4, 8, 4, 8, 1, 0, 0, 0, 4, 8};  // of a number or an element
    if (kind == kEnd || kind > kLongArray) throw kUnknownKind;
    if (kind == kCompound) return pass_compound(own, depth);
    if (kind == kList) return pass_list(own, depth);
    if (kind == kString) {
      take(number(2));
    } else {
      take(kSizes[kind] * (kind <= kDouble ? 1 : number(4)));
    }
  }

  void pass_compound(int own, int depth) {
    for (int kind; (kind = number(1)) != kEnd;) {
      const int32_t head = place_ - 1, length = number(2);
      const uint8_t* text = take(length);
      const int name = own == kSkipped ? kSkipped : find_name(text, length, depth);
      count_items(name != kSkipped);
      visit({own, name, kind, head, 0, 0}, depth + 1);
    }
  }

  void pass_list(int own, int depth) {
    const int kind = number(1), name = own == kSkipped ? kSkipped : kUnnamed;
    const int64_t count = number(4);
    if (name != kSkipped) count_items(count);
    for (int64_t item = 0; item < count; ++item) {
      visit({own, name, kind, int32_t(place_), 0, 0}, depth + 1);
    }
  }

  const uint8_t* const data_;
  const int64_t size_;
  const Wanted wanted_;
  Row* const rows_;
  const int64_t room_;
  int64_t place_ = 0, found_ = 0, items_ = 0;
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

}  // namespace voxjax
