// A libFuzzer target for every entry point of the native codecs. `scripts/fuzz` runs it.
//
// An input's first byte picks the codec. Each buffer has just the size that the call is told, so
// that the address sanitizer sees any overrun.

#include <cstdint>
#include <cstdlib>
#include <vector>

#include "hytale/light.cc"
#include "hytale/read.cc"
#include "minecraft/batch.cc"
#include "minecraft/nbt.cc"

namespace {

using namespace voxjax;
using Input = std::vector<uint8_t>;

template <typename Value>
int64_t bytes_of(const std::vector<Value>& values) {
  return values.size() * sizeof(Value);
}

void read_and_write_chunk(const Input& chunk, uint8_t choice) {
  static std::vector<uint8_t> scratch(sizeof(hytale::Scratch));
  if (hytale::voxjax_list_states(chunk.data(), chunk.size(), scratch.data(), scratch.size()) < 0) {
    return;
  }
  static std::vector<uint16_t> ids(hytale::kMostStates), light(hytale::kCells);
  for (size_t state = 0; state < 64; ++state) ids[state] = light[state * 509] = state;
  hytale::voxjax_place_states(ids.data(), bytes_of(ids), scratch.data(), scratch.size());

  const std::vector<int32_t> heights(hytale::kColumns, choice);
  std::vector<int64_t> fields(2 * hytale::kSections, ~int64_t{choice});
  fields[choice % fields.size()] = reinterpret_cast<int64_t>(light.data());
  Input out(chunk.size() + 1024 * choice);
  const int64_t size = hytale::voxjax_write_light(
      chunk.data(), chunk.size(), heights.data(), bytes_of(heights), fields.data(),
      bytes_of(fields), choice & 1, out.data(), out.size());
  // What we write, we must be able to read.
  if (size >= 0 &&
      hytale::voxjax_list_states(out.data(), size, scratch.data(), scratch.size()) < 0) {
    std::abort();
  }
}

void decode_tree(const Input& tree) {
  std::vector<uint16_t> light(hytale::kCells);
  hytale::voxjax_decode_tree(tree.data(), tree.size(), light.data(), bytes_of(light));
}

void find_tags(const Input& nbt, uint8_t choice) {
  constexpr uint8_t kNames[] =
      "\x08sections\x0c"
      "block_states\x07palette\x04"
      "data\x01Y";
  std::vector<int32_t> rows(6 * choice);
  minecraft::voxjax_find_tags(nbt.data(), nbt.size(), kNames, 5, choice % 6, choice % 3, 1000,
                              rows.data(), choice);
}

// Stands in for libdeflate and compresses nothing, so that the fuzzer's changes reach the parser.
const minecraft::Libdeflate kCopier = {
    [] { return std::malloc(1); },
    [](void*, const void* in, size_t size, void* out, size_t room, size_t* out_size) {
      if (size > room) return 1;
      std::memcpy(out, in, *out_size = size);
      return 0;
    },
    std::free,
    [](int) { return std::malloc(1); },
    [](void*, const void* in, size_t size, void* out, size_t) {
      std::memcpy(out, in, size);
      return size;
    },
    std::free,
};

using OwnedBatch = std::unique_ptr<minecraft::Batch>;

// Returns a batch of the one chunk in a blob, or null if it is declined or unfinished.
OwnedBatch read_batch(const std::vector<char>& blob) {
  using namespace minecraft;
  OwnedBatch batch(voxjax_new_batch(&kCopier));
  const int64_t offset = 0;
  std::vector<int32_t> ids(voxjax_read_batch(batch.get(), blob.data(), blob.size(), &offset, 8));
  std::vector<DistinctState> states(ids.size());
  int64_t address;
  voxjax_list_batch(batch.get(), states.data(), bytes_of(states), &address, sizeof address);
  for (size_t state = 0; state < ids.size(); ++state) ids[state] = state % 7;
  Summary summary;
  uint8_t is_filled[1][kHeights];
  voxjax_name_batch(batch.get(), ids.data(), bytes_of(ids), &summary, sizeof summary, is_filled,
                    sizeof is_filled);
  return summary.outcome > kUnfinished ? std::move(batch) : nullptr;
}

void read_and_write_batch(const Input& chunk, uint8_t choice) {
  using namespace minecraft;
  std::vector<char> blob(kPrefixSize, kZlib);
  store<uint32_t>(blob.data(), __builtin_bswap32(chunk.size() + 1));
  blob.insert(blob.end(), chunk.begin(), chunk.end());
  const OwnedBatch batch = read_batch(blob);
  if (!batch) return;

  const minecraft::Span span = {-4, 20};
  const Placement placement = {choice % 2, {{0, -1}, {-1, 0}}, {choice % 5, 0, 0}, {32, 32, 32}};
  static uint16_t cells[1][kOurCells];
  int32_t slot;
  voxjax_place_batch(batch.get(), &span, sizeof span, &placement, sizeof placement, &slot,
                     sizeof slot, cells, sizeof cells);

  // The ids serve as light.
  const int64_t light[] = {reinterpret_cast<int64_t>(cells[0]), ~int64_t{0xF000}};
  const LightGrid grid = {light, {0, 0, 0}, {1, 2, 1}};
  Order order = {0, 0, 0, span, choice >> 1 & 1, choice >> 2 & 1, choice & 8, {}};
  std::fill_n(order.is_near - kLowestY - 5, choice % 26, 1);
  int64_t written[1][2];
  voxjax_write_batch(batch.get(), &order, sizeof order, &grid, &grid, 1, written, sizeof written);
  // What we write, we must be able to read.
  const char* const start = reinterpret_cast<const char*>(written[0][0]);
  if (written[0][1] > 0 && !read_batch({start, start + written[0][1]})) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  const Input rest(data + 2, data + size);
  switch (data[0] % 4) {
    case 0:
      read_and_write_chunk(rest, data[1]);
      break;
    case 1:
      decode_tree(rest);
      break;
    case 2:
      find_tags(rest, data[1]);
      break;
    case 3:
      read_and_write_batch(rest, data[1]);
      break;
  }
  return 0;
}
