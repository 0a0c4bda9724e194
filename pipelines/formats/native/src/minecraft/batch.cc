// Inflates, decodes, splices and deflates a region's chunks, on all threads.
// `formats/minecraft/batch.py` makes these calls, in the order in which they stand here.

#include <atomic>
#include <map>
#include <memory>
#include <new>
#include <unordered_map>

#include "minecraft/splicing.h"
#include "workers.h"

namespace voxjax::minecraft {
namespace {

constexpr uint8_t kZlib = 2;
constexpr int kPrefixSize = 5;  // a blob's length from the next byte on, and its compression

// Real chunks are a twentieth of this. It bounds a batch's memory, and the twin takes larger ones.
constexpr size_t kLargestChunk = 1 << 20;

// The functions of libdeflate, which Python finds in its `deflate` package.
struct Libdeflate {
  void* (*alloc_decompressor)();
  int (*zlib_decompress)(void* decompressor, const void* in, size_t in_size, void* out, size_t room,
                         size_t* out_size);
  void (*free_decompressor)(void* decompressor);
  void* (*alloc_compressor)(int level);
  size_t (*zlib_compress)(void* compressor, const void* in, size_t in_size, void* out, size_t room);
  void (*free_compressor)(void* compressor);
};

using Codec = std::unique_ptr<void, void (*)(void*)>;

Codec checked(void* codec, void (*free)(void*)) {
  if (!codec) throw std::bad_alloc();
  return Codec(codec, free);
}

// A palette entry as one version of the game spells it. `STATE` in `batch.py` has the same fields.
struct DistinctState {
  int32_t chunk, version, kind, start, end;
};

struct Batch {
  Libdeflate libdeflate;
  std::vector<Chunk> chunks;
  std::vector<DistinctState> states;
  std::vector<std::string> blobs;  // of the last write; empty where nothing changed
};

// Calls `run(task, scratch)` for every task. Each thread has its own scratch, from `make_scratch`.
template <typename Make, typename Run>
void in_parallel(int64_t tasks, Make&& make_scratch, Run&& run) {
  ThreadPool& pool = ThreadPool::instance();
  const Workers workers(pool.size(), [&](Work work) { pool.schedule(std::move(work)); });
  std::vector<decltype(make_scratch())> scratches(workers.count(tasks));
  workers.for_each(tasks, [&](int64_t task, int worker) {
    if (!scratches[worker]) scratches[worker] = make_scratch();
    run(task, *scratches[worker]);
  });
}

struct Inflater {
  Codec codec;
  std::unique_ptr<uint8_t[]> out{new uint8_t[kLargestChunk]};
};

void read_chunk(const Libdeflate& libdeflate, std::string_view stored, Inflater& inflater,
                Chunk& chunk) {
  if (stored.size() < kPrefixSize || stored[4] != kZlib) return;
  const size_t length = __builtin_bswap32(load<uint32_t>(stored.data()));
  if (length < 1 || length - 1 > stored.size() - kPrefixSize) return;
  size_t size = 0;
  uint8_t* const data = inflater.out.get();
  if (libdeflate.zlib_decompress(inflater.codec.get(), stored.data() + kPrefixSize, length - 1,
                                 data, kLargestChunk, &size) != 0) {
    return;
  }
  try {
    ChunkParser(data, size, chunk).parse();
  } catch (Fault) {
    chunk = {};
  }
  if (chunk.summary.outcome == kUnfinished) {
    chunk = {};
    chunk.summary.outcome = kUnfinished;
  } else if (chunk.summary.outcome != kDeclined) {
    chunk.data.assign(data, data + size);
  }
}

// Numbers the states in the order in which they first occur, which decides their ids.
void find_distinct_states(Batch& batch) {
  using Numbers = std::unordered_map<std::string_view, int32_t>;
  std::map<std::pair<int32_t, int32_t>, Numbers> by_version_and_kind;
  for (int32_t number = 0; number < std::ssize(batch.chunks); ++number) {
    Chunk& chunk = batch.chunks[number];
    const int32_t version = chunk.summary.version;
    chunk.ids.reserve(chunk.entries.size());
    for (const Tag& entry : chunk.entries) {
      const std::string_view bytes(reinterpret_cast<const char*>(chunk.data.data() + entry.start),
                                   entry.end - entry.start);
      const auto [found, is_new] =
          by_version_and_kind[{version, entry.kind}].try_emplace(bytes, batch.states.size());
      if (is_new) batch.states.push_back({number, version, entry.kind, entry.start, entry.end});
      chunk.ids.push_back(found->second);
    }
  }
}

bool has_block(const Chunk& chunk, const Section& section) {
  const int32_t* ids = chunk.ids.data() + section.first_entry;
  const int airs = std::count(ids, ids + section.entries, 0);
  return airs < section.entries && (airs == 0 || chunk.indices_of(section).has_block(ids));
}

// Returns the one id that a section has throughout, or -1 if it has written its cells.
int32_t place_section(const Batch& batch, const Span* spans, const Placement& placement,
                      uint16_t* cells) {
  Eighth eighths[8];
  bool is_uniform = is_whole(placement);
  for (int eighth = 0; eighth < 8; ++eighth) {
    if (const int32_t chunk = placement.chunks[eighth >> 2][eighth & 1]; chunk >= 0) {
      const int y = 2 * placement.y + (eighth >> 1 & 1);
      eighths[eighth] = eighth_of(batch.chunks[chunk], spans[chunk], y);
    }
    is_uniform &= !eighths[eighth].section && eighths[eighth].id == eighths[0].id;
  }
  if (is_uniform) return eighths[0].id;
  for (int eighth = 0; eighth < 8; ++eighth)
    write_eighth(eighths[eighth], corner_of(cells, eighth));
  if (!is_whole(placement)) unload_outside(placement, cells);
  return repeats(cells, kOurCells * sizeof *cells, sizeof *cells) ? cells[0] : -1;
}

struct Deflater {
  Codec codec;
  Splicer splicer;
  std::string out = {};
};

std::string write_chunk(const Batch& batch, const Order& order, Deflater& deflater) {
  const Chunk& chunk = batch.chunks[order.chunk];
  const std::string& data = deflater.splicer.splice(chunk, order);
  if (data ==
      std::string_view(reinterpret_cast<const char*>(chunk.data.data()), chunk.data.size())) {
    return {};
  }
  std::string& out = deflater.out;
  out.resize(std::max(out.size(), 2 * data.size() + 1024));  // more than deflate can ever need
  const size_t size = batch.libdeflate.zlib_compress(deflater.codec.get(), data.data(), data.size(),
                                                     &out[kPrefixSize], out.size() - kPrefixSize);
  store<uint32_t>(out.data(), __builtin_bswap32(size + 1));
  out[4] = kZlib;
  return out.substr(0, kPrefixSize + size);
}

bool is_read(const Batch& batch, int32_t chunk) {
  return chunk >= 0 && chunk < std::ssize(batch.chunks) && !batch.chunks[chunk].data.empty();
}

template <typename Run>
int64_t guarded(Run&& run) {
  try {
    return run();
  } catch (const std::exception&) {  // no memory, or no thread
    return kNoMemory;
  }
}

}  // namespace

VOXJAX_EXPORT Batch* voxjax_new_batch(const Libdeflate* libdeflate) {
  return new (std::nothrow) Batch{*libdeflate, {}, {}, {}};
}

VOXJAX_EXPORT void voxjax_free_batch(Batch* batch) { delete batch; }

// Reads the chunks whose blobs start at these offsets. Returns the number of distinct states.
VOXJAX_EXPORT int64_t voxjax_read_batch(Batch* batch, const char* file, int64_t file_size,
                                        const int64_t* offsets, int64_t offsets_size) {
  return guarded([&]() -> int64_t {
    const Libdeflate& libdeflate = batch->libdeflate;
    const auto make_inflater = [&] {
      return std::make_unique<Inflater>(
          Inflater{checked(libdeflate.alloc_decompressor(), libdeflate.free_decompressor)});
    };
    batch->states.clear();
    batch->chunks.assign(offsets_size / sizeof *offsets, {});
    in_parallel(batch->chunks.size(), make_inflater, [&](int64_t chunk, Inflater& inflater) {
      if (const int64_t offset = offsets[chunk]; offset >= 0 && offset < file_size) {
        const std::string_view stored(file + offset, file_size - offset);
        read_chunk(libdeflate, stored, inflater, batch->chunks[chunk]);
      }
    });
    find_distinct_states(*batch);
    return batch->states.size();
  });
}

// Lists the distinct states, and where each chunk's inflated bytes lie.
VOXJAX_EXPORT int64_t voxjax_list_batch(const Batch* batch, DistinctState* states,
                                        int64_t states_size, int64_t* addresses,
                                        int64_t addresses_size) {
  if (states_size != std::ssize(batch->states) * int64_t{sizeof *states}) return kNoRoom;
  if (addresses_size != std::ssize(batch->chunks) * int64_t{sizeof *addresses}) return kNoRoom;
  std::ranges::copy(batch->states, states);
  for (const Chunk& chunk : batch->chunks) {
    *addresses++ = reinterpret_cast<int64_t>(chunk.data.data());
  }
  return 0;
}

// Takes an id for each distinct state, or -1 to decline the chunks that have it. Gives each chunk's
// summary, and flags for its sections that hold a block.
VOXJAX_EXPORT int64_t voxjax_name_batch(Batch* batch, const int32_t* ids, int64_t ids_size,
                                        Summary* summaries, int64_t summaries_size,
                                        uint8_t (*is_filled)[kHeights], int64_t is_filled_size) {
  const int64_t count = batch->chunks.size();
  if (ids_size != std::ssize(batch->states) * int64_t{sizeof *ids}) return kNoRoom;
  if (summaries_size != count * int64_t{sizeof *summaries}) return kNoRoom;
  if (is_filled_size != count * kHeights) return kNoRoom;
  for (int64_t number = 0; number < count; ++number) {
    Chunk& chunk = batch->chunks[number];
    for (int32_t& id : chunk.ids) id = ids[id];
    if (std::ranges::count(chunk.ids, -1)) chunk = {};
    summaries[number] = chunk.summary;
    std::fill_n(is_filled[number], kHeights, 0);
    for (const Section& section : chunk.sections) {
      is_filled[number][section.y - kLowestY] = has_block(chunk, section);
    }
  }
  return 0;
}

// Fills our sections. Each gets a slot: `~id` if it is uniform, and else one of the `rows`, which
// are used from the first on. Returns the number of those.
VOXJAX_EXPORT int64_t voxjax_place_batch(const Batch* batch, const Span* spans, int64_t spans_size,
                                         const Placement* placements, int64_t placements_size,
                                         int32_t* slots, int64_t slots_size,
                                         uint16_t (*rows)[kOurCells], int64_t rows_size) {
  const int64_t count = placements_size / sizeof *placements;
  if (spans_size != std::ssize(batch->chunks) * int64_t{sizeof *spans}) return kNoRoom;
  if (slots_size < count * int64_t{sizeof *slots}) return kNoRoom;
  if (rows_size < count * int64_t{sizeof *rows}) return kNoRoom;
  for (int64_t section = 0; section < count; ++section) {
    for (int quarter = 0; quarter < 4; ++quarter) {
      const int32_t chunk = placements[section].chunks[quarter >> 1][quarter & 1];
      if (chunk != -1 && !is_read(*batch, chunk)) return kNoRoom;
    }
  }
  return guarded([&]() -> int64_t {
    using Cells = std::array<uint16_t, kOurCells>;  // which stay in the cache, as fresh rows do not
    std::atomic<int32_t> used = 0;
    const auto make_cells = [] { return std::make_unique<Cells>(); };
    in_parallel(count, make_cells, [&](int64_t section, Cells& cells) {
      const int32_t id = place_section(*batch, spans, placements[section], cells.data());
      slots[section] = id < 0 ? used++ : ~id;
      if (id < 0) std::ranges::copy(cells, rows[slots[section]]);
    });
    return used;
  });
}

// Gives chunks their new light. For each it tells the address and the size of its new blob, which
// is good until the next write. The size is 0 if the chunk has that light already.
VOXJAX_EXPORT int64_t voxjax_write_batch(Batch* batch, const Order* orders, int64_t orders_size,
                                         const LightGrid* within, const LightGrid* beyond,
                                         int level, int64_t (*blobs)[2], int64_t blobs_size) {
  const int64_t count = orders_size / sizeof *orders;
  if (blobs_size != count * int64_t{sizeof *blobs}) return kNoRoom;
  if (!std::all_of(orders, orders + count,
                   [&](auto& each) { return is_read(*batch, each.chunk); })) {
    return kNoRoom;
  }
  return guarded([&]() -> int64_t {
    const Libdeflate& libdeflate = batch->libdeflate;
    const auto make_deflater = [&] {
      Codec codec = checked(libdeflate.alloc_compressor(level), libdeflate.free_compressor);
      return std::make_unique<Deflater>(Deflater{std::move(codec), Splicer(*within, *beyond)});
    };
    batch->blobs.assign(count, {});
    in_parallel(count, make_deflater, [&](int64_t order, Deflater& deflater) {
      const std::string& blob = batch->blobs[order] = write_chunk(*batch, orders[order], deflater);
      blobs[order][0] = reinterpret_cast<int64_t>(blob.data());
      blobs[order][1] = blob.size();
    });
    return 0;
  });
}

}  // namespace voxjax::minecraft
