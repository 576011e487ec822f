// Divides an Attention among threads, in one of two forms. Which form it takes, which queries share
// a tile, and where keys are cut into chunks all follow from its sizes alone.

#include "backends/cpu/attention_layout.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/products/layer.hpp"

namespace dunnock::cpu {
namespace {

/// The tiles that meet a block of keys while it is in cache. With heads of 64, four of AVX-512's
/// have 96 KiB of queries and sums, which is within half of L2.
constexpr int64_t kMostTiles = 4;
/// The tasks that a sequence's keys are cut into, if there are enough: three for 16 threads each.
constexpr int64_t kChunksOfSequence = 48;

/// The scratch memory: each sequence's extent, what the threads share, and then each one's own.
class AttentionScratch {
 public:
  /// A thread has room for so many queries, and for so many floats of tiles.
  AttentionScratch(const AttentionLayout& layout, int64_t shared_floats, int64_t queries,
                   int64_t tile_floats) {
    const ops::AttentionSizes& sizes = layout.sizes();
    ScratchLayout own;
    own.add(checked_multiply(queries, sizeof(Query)));
    staging_ =
        own.add(checked_multiply(sizes.size + sizes.value_size, kMostStagedKeys * sizeof(float)));
    tiles_ = own.add(checked_multiply(tile_floats, sizeof(float)));
    each_ = own.bytes();
    ScratchLayout all;
    all.add(checked_multiply(sizes.batch, sizeof(ops::SequenceExtent)));
    shared_ = all.add(checked_multiply(shared_floats, sizeof(float)));
    threads_ = all.bytes();
  }

  [[nodiscard]] int64_t bytes(int threads) const {
    return checked_add(threads_, checked_multiply(threads, each_));
  }
  static ops::SequenceExtent* extents(const Arguments& arguments) {
    return reinterpret_cast<ops::SequenceExtent*>(arguments.scratch);
  }
  [[nodiscard]] float* shared(const Arguments& arguments) const {
    return reinterpret_cast<float*>(arguments.scratch + shared_);
  }
  [[nodiscard]] float* tiles(const Arguments& arguments, int thread) const {
    return reinterpret_cast<float*>(own(arguments, thread) + tiles_);
  }

  /// AttentionLayout::task, in a thread's own memory.
  [[nodiscard]] AttentionTask task(const AttentionLayout& layout, const Arguments& arguments,
                                   int thread, int64_t key_head, int64_t first,
                                   int64_t count) const {
    const std::span queries(reinterpret_cast<Query*>(own(arguments, thread)), count);
    AttentionTask task = layout.task(arguments, extents(arguments), key_head, first, queries);
    task.staging = reinterpret_cast<float*>(own(arguments, thread) + staging_);
    return task;
  }

 private:
  [[nodiscard]] std::byte* own(const Arguments& arguments, int thread) const {
    return arguments.scratch + threads_ + thread * each_;
  }

  int64_t shared_;
  int64_t threads_;
  int64_t staging_;
  int64_t tiles_;
  int64_t each_;
};

/// Returns whether there are results to work out too.
bool start_attention(const AttentionLayout& layout, const Arguments& arguments) {
  ops::SequenceExtent* extents = AttentionScratch::extents(arguments);
  layout.find_extents(arguments, extents);
  layout.extend_past(arguments, extents);
  return layout.sharers() > 0 && layout.sizes().value_size > 0;
}

Kernel attention_by_tiles(const Job& job, const AttentionLayout& layout,
                          const AttentionKernels& table) {
  const ops::AttentionSizes& sizes = layout.sizes();
  const int64_t key_heads = sizes.batch * sizes.key_heads;
  const int64_t tiles = divide_up(layout.sharers(), table.tile);
  // Under a causal mask their costs differ, so each thread is left several tasks.
  const int64_t most =
      job.threads() == 1
          ? kMostTiles
          : std::clamp<int64_t>(key_heads * tiles / (6 * job.threads()), 1, kMostTiles);
  const int64_t parts = divide_up(tiles, most);
  const AttentionScratch scratch(
      layout, 0, most * table.tile,
      checked_multiply(most * table.tile, sizes.size + partial_floats(sizes.value_size)));
  const double cycles = static_cast<double>(layout.sharers()) * static_cast<double>(sizes.keys) *
                        static_cast<double>(sizes.size + sizes.value_size) / 16;
  const bool is_small =
      Split(key_heads * parts, cycles / static_cast<double>(parts), 2).tasks() == 1;
  const auto run = [=, &table](const Arguments& arguments) {
    if (!start_attention(layout, arguments)) return;
    const auto attend = [&](int64_t item, int thread) {
      // Threads steal from the end, where this leaves the queries that see the fewest keys.
      const int64_t part = parts - 1 - item % parts;
      const int64_t first = tiles * part / parts * table.tile;
      const int64_t end = std::min(tiles * (part + 1) / parts * table.tile, layout.sharers());
      table.attend_by_tiles(
          scratch.task(layout, arguments, thread, item / parts, first, end - first),
          scratch.tiles(arguments, thread));
    };
    if (!is_small) return arguments.team.run(key_heads * parts, attend);
    for (int64_t item = 0; item < key_heads * parts; ++item) attend(item, 0);
  };
  return {job.name("attention_tiles"), run, scratch.bytes(job.threads())};
}

/// The blocks of keys that any of a sequence's queries sees, cut into chunks of whole blocks.
struct KeyChunks {
  KeyChunks(const op::Attention& op, const ops::SequenceExtent& extent, int64_t tokens,
            int64_t most)
      : seen{ops::seen_keys(op, extent, 0).first, ops::seen_keys(op, extent, tokens - 1).end},
        blocks(divide_up(seen.end, kKeyBlock) - seen.first / kKeyBlock),
        count(std::clamp<int64_t>(blocks, 1, most)) {}

  [[nodiscard]] int64_t start(int64_t chunk) const {
    return std::clamp((seen.first / kKeyBlock + blocks * chunk / count) * kKeyBlock, seen.first,
                      seen.end);
  }

  ops::KeyRange seen;
  int64_t blocks;
  int64_t count;
};

/// A run's items are each key head's chunks, in `slots` places, which a short sequence doesn't
/// fill.
class AttentionByRows {
 public:
  AttentionByRows(const op::Attention& op, const AttentionLayout& layout,
                  const AttentionKernels& table, int threads)
      : op_(op),
        layout_(layout),
        table_(table),
        threads_(threads),
        key_heads_(layout.sizes().batch * layout.sizes().key_heads),
        most_(std::min(divide_up(kChunksOfSequence, layout.sizes().key_heads), kMostChunks)),
        chunk_floats_(
            checked_multiply(layout.sharers(), partial_floats(layout.sizes().value_size))),
        scratch_(layout, checked_multiply(key_heads_ * most_, chunk_floats_), layout.sharers(), 0) {
  }

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(threads_); }

  void operator()(const Arguments& arguments) const {
    if (!start_attention(layout_, arguments)) return;
    const ops::AttentionSizes& sizes = layout_.sizes();
    int64_t blocks = 1;
    for (int64_t key_head = 0; key_head < key_heads_; key_head += sizes.key_heads) {
      blocks = std::max(blocks, chunks_of(arguments, key_head).blocks);
    }
    const int64_t slots = std::min(blocks, most_);
    // Memory gives a core some two floats a cycle.
    const double cycles = static_cast<double>(divide_up(blocks, slots) * kKeyBlock) *
                          static_cast<double>(sizes.size + sizes.value_size) / 2;
    // Each task starts with a block that nothing has fetched, so a thread gets one, or a few long
    // ones.
    const Split split(key_heads_ * slots, cycles, threads_);
    const int64_t items = key_heads_ * slots;
    const int64_t tasks = key_heads_ * blocks >= 32 * split.tasks()
                              ? split.tasks()
                              : std::min<int64_t>(split.tasks(), threads_);
    arguments.team.run(tasks, [&](int64_t task, int thread) {
      attend(arguments, slots, items * task / tasks, items * (task + 1) / tasks, thread);
    });
    const Split merges(key_heads_, static_cast<double>(slots * chunk_floats_) / 4, threads_);
    merges.run(arguments.team, [&](int64_t first, int64_t end, int thread) {
      for (int64_t key_head = first; key_head < end; ++key_head) {
        table_.merge(task_of(arguments, key_head, thread), partials(arguments, key_head, 0),
                     chunks_of(arguments, key_head).count);
      }
    });
  }

 private:
  [[nodiscard]] KeyChunks chunks_of(const Arguments& arguments, int64_t key_head) const {
    const ops::AttentionSizes& sizes = layout_.sizes();
    return {op_, AttentionScratch::extents(arguments)[key_head / sizes.key_heads], sizes.tokens,
            most_};
  }
  [[nodiscard]] AttentionTask task_of(const Arguments& arguments, int64_t key_head,
                                      int thread) const {
    return scratch_.task(layout_, arguments, thread, key_head, 0, layout_.sharers());
  }
  [[nodiscard]] float* partials(const Arguments& arguments, int64_t key_head, int64_t chunk) const {
    return scratch_.shared(arguments) + (key_head * most_ + chunk) * chunk_floats_;
  }

  /// The first block of a chunk.
  [[nodiscard]] KeyRun run_from(const Arguments& arguments, int64_t key_head, int64_t chunk) const {
    const KeyChunks chunks = chunks_of(arguments, key_head);
    const int64_t first = chunks.start(chunk);
    const HeadRows keys = layout_.rows(arguments, key_head, 0);
    const HeadRows values = layout_.rows(arguments, key_head, 1);
    return {keys.data + first * keys.stride, values.data + first * values.stride,
            std::min(chunks.seen.end - first, kKeyBlock)};
  }

  void attend(const Arguments& arguments, int64_t slots, int64_t first, int64_t end,
              int thread) const {
    for (int64_t key_head = first / slots; key_head * slots < end; ++key_head) {
      const KeyChunks chunks = chunks_of(arguments, key_head);
      const AttentionTask task = task_of(arguments, key_head, thread);
      const int64_t stop = std::min(end - key_head * slots, chunks.count);
      for (int64_t chunk = std::max<int64_t>(first - key_head * slots, 0); chunk < stop; ++chunk) {
        KeyRun next;
        if (chunk + 1 < stop) {
          next = run_from(arguments, key_head, chunk + 1);
        } else if ((key_head + 1) * slots < end) {
          next = run_from(arguments, key_head + 1, 0);
        }
        table_.attend_by_rows(task, chunks.start(chunk), chunks.start(chunk + 1), next,
                              partials(arguments, key_head, chunk));
      }
    }
  }

  const op::Attention& op_;
  AttentionLayout layout_;
  const AttentionKernels& table_;
  int threads_;
  int64_t key_heads_;
  int64_t most_;
  int64_t chunk_floats_;
  AttentionScratch scratch_;
};

}  // namespace

Kernel attention_kernel(const Job& job, const op::Attention& op) {
  const AttentionLayout layout(job, op);
  const auto& table = kernels<AttentionKernels>(job.isa);
  // Half a tile would leave lanes idle, and one token's tiles would leave threads idle.
  if (layout.sizes().tokens > 1 && 2 * layout.sharers() >= table.tile) {
    return attention_by_tiles(job, layout, table);
  }
  const AttentionByRows by_rows(op, layout, table, job.threads());
  return {job.name("attention_rows"), by_rows, by_rows.scratch_bytes()};
}

}  // namespace dunnock::cpu
