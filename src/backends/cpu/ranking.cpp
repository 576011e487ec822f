// The operators that keep the best of many: TopK and DetectionPostProcess.

#include "backends/cpu/kernels/ranking.hpp"

#include <algorithm>

#include "backends/cpu/families.hpp"
#include "backends/cpu/integers.hpp"
#include "backends/cpu/parallel.hpp"
#include "core/errors.hpp"
#include "ops/detection.hpp"

namespace dunnock::cpu {
namespace {

/// So many elements are ranked at a time, which is 8 KiB of L1.
constexpr int64_t kRankedAtOnce = 2048;

/// Finds the best elements of one line at a time.
class TopKRanker {
 public:
  TopKRanker(const Job& job, const op::TopK& op)
      : kernels_(kernels<RankingKernels>(job.isa)),
        type_(job.input().type),
        largest_(op.largest),
        view_(view_around(job.input().shape, op.axis)),
        kept_(view_around(job.output().shape, op.axis).length),
        // Empirical: a pass over 2,048 elements costs about as much as sifting does for each kept.
        picks_(type_ != DataType::Int32 && view_.length <= kRankedAtOnce &&
               kept_ * view_.length <= 32 * kRankedAtOnce) {
    if (view_.length > INT32_MAX) {
      fail(ErrorKind::Unsupported, "cpu can't rank a line of {} elements; use the back end ref",
           view_.length);
    }
  }

  [[nodiscard]] int64_t lines() const { return view_.outer * view_.inner; }
  [[nodiscard]] double cycles() const { return static_cast<double>(view_.length + 60 * kept_); }
  [[nodiscard]] int64_t scratch_bytes() const {
    return round_up(kRanksBytes + 8 * std::min(2 * kept_ + kRankedAtOnce, view_.length),
                    kAlignment);
  }

  /// T is an integer of the elements' size, and is their own type unless they are floats.
  template <typename T>
  void run(const Arguments& arguments, int64_t line, std::byte* scratch) const {
    const int64_t outer = line / view_.inner;
    const int64_t inner = line % view_.inner;
    const T* from = arguments.input<T>(0) + outer * view_.length * view_.inner + inner;
    auto* ranks = reinterpret_cast<int32_t*>(scratch);
    auto* keys = reinterpret_cast<RankKey*>(scratch + kRanksBytes);
    const auto rank = [&](int64_t first, int64_t count) {
      const bool floats = type_ == DataType::Float32;
      const void* source = from + first;
      if (!floats || view_.inner != 1) {
        const int32_t flip = floats || largest_ ? 0 : -1;
        for (int64_t i = 0; i < count; ++i) ranks[i] = from[(first + i) * view_.inner] ^ flip;
        source = ranks;
      }
      if (floats) kernels_.rank(static_cast<const float*>(source), count, largest_, ranks);
    };
    if (picks_) {
      rank(0, view_.length);
      kernels_.pick(ranks, view_.length, kept_, keys);
    } else {
      sift(std::ref(rank), ranks, keys);
    }
    for (int64_t place = 0; place < kept_; ++place) {
      const int64_t position = ~static_cast<uint32_t>(keys[place]);
      const int64_t to = (outer * kept_ + place) * view_.inner + inner;
      arguments.output<T>(0)[to] = from[position * view_.inner];
      arguments.output<int64_t>(1)[to] = position;
    }
  }

 private:
  static constexpr int64_t kRanksBytes = 4 * (kRankedAtOnce + kRankSlack);

  /// Collects what beats the worst of the best so far, and raises that bar whenever it has twice
  /// as many as are wanted. So the time is linear in the line, in whatever order that is.
  void sift(const std::function<void(int64_t, int64_t)>& rank, const int32_t* ranks,
            RankKey* keys) const {
    RankKey* end = keys;
    int32_t bar = 0;
    bool has_bar = false;
    for (int64_t first = 0, count = 0; first < view_.length; first += count) {
      // As many again as have been seen hold about `kept_` that pass.
      count = std::min({std::max(first, 2 * kept_), kRankedAtOnce, view_.length - first});
      rank(first, count);
      if (has_bar) {
        end = kernels_.sift(ranks, count, bar, first, end);
      } else {
        for (int64_t i = 0; i < count; ++i) *end++ = rank_key(ranks[i], first + i);
      }
      if (end - keys < 2 * kept_ && first + count < view_.length) continue;
      std::nth_element(keys, keys + kept_ - 1, end, std::greater());
      end = keys + kept_;
      bar = static_cast<int32_t>(end[-1] >> 32);
      has_bar = true;
    }
    std::sort(keys, end, std::greater());
  }

  const RankingKernels& kernels_;
  DataType type_;
  bool largest_;
  AxisView view_;
  int64_t kept_;
  bool picks_;
};

}  // namespace

Kernel top_k_kernel(const Job& job, const op::TopK& op) {
  const TopKRanker ranker(job, op);
  const DataType type = job.input().type;
  const auto run_line = with_integer_type(type == DataType::Float32 ? DataType::Int32 : type,
                                          []<typename T>(T) { return &TopKRanker::run<T>; });
  const Split split(ranker.lines(), ranker.cycles(), job.threads());
  const bool shared = split.tasks() > 1;
  const auto run = [=](const Arguments& arguments) {
    split.run(arguments.team, [&](int64_t first, int64_t end, int thread) {
      std::byte* scratch = arguments.scratch + thread * ranker.scratch_bytes();
      for (int64_t line = first; line < end; ++line) (ranker.*run_line)(arguments, line, scratch);
    });
  };
  return {job.name("top_k"), run,
          checked_multiply(ranker.scratch_bytes(), shared ? job.threads() : 1)};
}

Kernel detection_kernel(const Job& job, const op::DetectionPostProcess& op) {
  const auto run = [&op, encodings = job.input(0).shape, scores = job.input(1).shape,
                    best_scores =
                        kernels<RankingKernels>(job.isa).best_scores](const Arguments& arguments) {
    ops::DetectionTensors tensors{encodings, scores, arguments.input<float>(0),
                                  arguments.input<float>(1), arguments.input<float>(2)};
    for (size_t i = 0; i < tensors.outputs.size(); ++i) {
      tensors.outputs[i] = arguments.output<float>(i);
    }
    ops::detect(op, tensors, best_scores, arguments.scratch);
  };
  return {job.name("detect"), run, ops::detection_scratch_bytes(op, job.input(1).shape[1])};
}

}  // namespace dunnock::cpu
