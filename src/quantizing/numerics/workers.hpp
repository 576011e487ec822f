#pragma once

#include <functional>
#include <vector>

#include "core/arithmetic.hpp"
#include "dunnock/model.hpp"

namespace dunnock::quantizing {

using Floats = std::vector<float>;

/// A context's threads, each of which has the engine's matrix kernel through a session of its own.
class Workers {
 public:
  explicit Workers(Context context);

  /// Calls function(task, thread) for each task, and waits for them all.
  void share(int64_t tasks, const std::function<void(int64_t, int)>& function) const;

  /// The transpose of left [depth, rows], times right [depth, columns]. It is valid until that
  /// thread's next call.
  const float* multiply(int thread, const float* left, const float* right, int64_t depth,
                        int64_t rows, int64_t columns);

 private:
  Context context_;
  std::vector<Session> sessions_;
  std::vector<Floats> results_;
};

/// to += factor * from
void add_scaled(float* to, const float* from, float factor, int64_t count);

/// The indices, from that of the least value. Equals keep their order.
std::vector<size_t> ascending(const std::vector<double>& values);

/// Of the values above 0, or 1 if there are none.
float positive_median(Floats values);

bool are_finite(std::span<const float> values);

}  // namespace dunnock::quantizing
