// starve MODEL [STEP]
//
// Fails each allocation in turn (or each STEP-th) of a load, of a new session and of a run: once
// alone, and once with all that follow. Each attempt must give the right outputs or an Error about
// memory, leak nothing, and leave the model and the session usable. Prints how many were made.

#include <cstdio>
#include <cstdlib>

#include "runtime/allocations.hpp"
#include "support/made_up.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

class Starvation {
 public:
  Starvation(const char* path, std::int64_t step) : path_(path), step_(step) {}

  std::int64_t attempt_all() {
    each_failure("load", [&] {
      std::optional<Model> model;
      if (!starved([&] { model = Model::load(path_, options_); })) return;
      Session session = model->session();
      check(session.run(inputs_), first_);
    });
    each_failure("first run", [&] {
      std::optional<Session> session;
      Tensors outputs;
      const bool ran = starved([&] { outputs = session.emplace(model_.session()).run(inputs_); });
      if (!session) session = model_.session();
      check(ran ? outputs : session->run(inputs_), first_);
      check(session->run(inputs_), second_);
    });
    each_failure("second run", [&] {
      Session session = model_.session();
      session.run(inputs_);
      Tensors outputs;
      check(starved([&] { outputs = session.run(inputs_); }) ? outputs : session.run(inputs_),
            second_);
    });
    return attempts_;
  }

 private:
  void each_failure(const char* stage, const std::function<void()>& attempt) {
    stage_ = stage;
    for (const bool lasting : {false, true}) {
      lasting_ = lasting;
      has_failed_ = true;
      for (count_ = 0; has_failed_; count_ += step_, ++attempts_) {
        const std::int64_t before = live_allocations();
        attempt();
        if (live_allocations() != before) stop("it leaks");
      }
    }
  }

  /// Whether it succeeded.
  template <typename Action>
  bool starved(const Action& action) {
    fail_allocation(count_, lasting_);
    try {
      action();
    } catch (const Error& error) {
      has_failed_ = fail_allocation(-1);
      if (!has_failed_ || error.kind() != ErrorKind::Limit) stop(error.what());
      return false;
    }
    has_failed_ = fail_allocation(-1);
    return true;
  }

  void check(const Tensors& found, const Tensors& expected) const {
    for (size_t i = 0; i < expected.size(); ++i) {
      if (const auto verdict = close(found[i], expected[i]); !verdict) stop(verdict.message());
    }
  }

  [[noreturn]] void stop(const char* fault) const {
    std::fprintf(stderr, "%s, failing allocation %ld%s: %s\n", stage_, count_,
                 lasting_ ? " on" : "", fault);
    std::_Exit(1);
  }

  const std::filesystem::path path_;
  const std::int64_t step_;
  const Options options_{
      .context =
          Context({.threads = 2, .spin = {}, .allocator = std::make_shared<CountedAllocator>()})};
  const Model model_ = Model::load(path_, options_);
  const std::vector<Tensor> tensors_ = made_up_inputs(model_.inputs());
  const std::vector<Input> inputs_{tensors_.begin(), tensors_.end()};
  Session unhindered_ = model_.session();
  const Tensors first_ = unhindered_.run(inputs_);
  const Tensors second_ = unhindered_.run(inputs_);

  const char* stage_ = "";
  std::int64_t count_ = 0;
  bool lasting_ = false;
  bool has_failed_ = false;
  std::int64_t attempts_ = 0;
};

}  // namespace
}  // namespace dunnock::testing

int main(int count, char** arguments) {
  if (count != 2 && count != 3) {
    std::fputs("usage: starve MODEL [STEP]\n", stderr);
    return 2;
  }
  dunnock::testing::Starvation starvation(arguments[1], count == 3 ? std::stoi(arguments[2]) : 1);
  std::printf("%ld\n", starvation.attempt_all());
}
