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

// Thrown, and returned negated. The numbers are places in `_FAULTS`.
enum Fault { kCutShort = 1, kTooDeep, kTooMany, kUnknownKind };

constexpr int kDeepest = 512;
constexpr int64_t kMostItems = 1 << 20;
constexpr int kUnnamed = -1, kSkipped = -2;

struct Row {
  int32_t parent, name, kind, head, start, end;
};

class Walker {
 public:
  Walker(const uint8_t* data, int64_t size, const uint8_t* names, int name_count, Row* rows,
         int64_t room)
      : data_(data),
        size_(size),
        names_(names),
        name_count_(name_count),
        rows_(rows),
        room_(room) {}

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
    if ((items_ += count) > kMostItems) throw kTooMany;
  }

  // The wanted names lie end to end, each after a byte with its length.
  int find_name(const uint8_t* name, int length) const {
    const uint8_t* wanted = names_;
    for (int place = 0; place < name_count_; ++place, wanted += 1 + *wanted) {
      if (*wanted == length && std::memcmp(wanted + 1, name, length) == 0) return place;
    }
    return kSkipped;
  }

  void visit(Row row, int depth) {
    if (depth > kDeepest) throw kTooDeep;
    const int own = row.name == kSkipped ? kSkipped : found_++;
    row.start = place_;
    pass_payload(row.kind, own, depth);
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
      const int name = own == kSkipped ? kSkipped : find_name(text, length);
      count_items(name != kSkipped);
      visit({own, name, kind, head, 0, 0}, depth + 1);
    }
  }

  void pass_list(int own, int depth) {
    const int kind = number(1), name = own == kSkipped ? kSkipped : kUnnamed;
    const int64_t count = number(4);
    count_items(count);
    for (int64_t item = 0; item < count; ++item) {
      visit({own, name, kind, int32_t(place_), 0, 0}, depth + 1);
    }
  }

  const uint8_t* const data_;
  const int64_t size_;
  const uint8_t* const names_;
  const int name_count_;
  Row* const rows_;
  const int64_t room_;
  int64_t place_ = 0, found_ = 0, items_ = 0;
};

}  // namespace

// Returns the number of rows, which may be more than there was room for, or a negated `Fault`.
VOXJAX_EXPORT int64_t voxjax_find_tags(const uint8_t* data, int64_t size, const uint8_t* names,
                                       int name_count, int32_t* rows, int64_t room) {
  try {
    return Walker(data, size, names, name_count, reinterpret_cast<Row*>(rows), room).walk();
  } catch (Fault fault) {
    return -int64_t(fault);
  }
}

}  // namespace voxjax
