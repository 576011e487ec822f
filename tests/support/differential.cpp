#include "support/differential.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>

#include "backends/cpu/isa.hpp"
#include "core/errors.hpp"
#include "core/internals.hpp"
#include "passes/optimize.hpp"

namespace dunnock::testing {
namespace {

using Results = std::vector<Tensors>;

constexpr std::array kThreadCounts{2, 3, 8, 16};

struct Target {
  std::string backend{};
  std::string isa{};
  bool uses_threads = false;
  /// Whether it may leave any case to `ref`.
  bool is_partial = false;
  bool has_halves = false;
};

std::vector<Target> cpu_targets() {
  std::vector<Target> targets;
  for (const cpu::Isa isa : cpu::supported_isas()) {
    targets.push_back(
        {"cpu", std::string(cpu::to_string(isa)), true, false, cpu::has_half_arithmetic(isa)});
  }
  return targets;
}

/// A new back end needs only a line here.
std::vector<Target> all_targets() {
  // Each case costs OpenCL a compilation, so it is run apart, on fewer of them.
  if (std::getenv("DUNNOCK_TEST_OPENCL") == nullptr) return cpu_targets();
  keep_device_open();
  return {{"opencl", "", false, true}};
}

/// Caps the instruction set of the models that are loaded during its life.
class IsaScope {
 public:
  explicit IsaScope(const std::string& isa) {
    if (const char* value = std::getenv(kName)) before_ = value;
    setenv(kName, isa.c_str(), 1);
  }
  IsaScope(const IsaScope&) = delete;
  IsaScope& operator=(const IsaScope&) = delete;
  ~IsaScope() { before_ ? setenv(kName, before_->c_str(), 1) : unsetenv(kName); }

 private:
  static constexpr const char* kName = "DUNNOCK_ISA";
  std::optional<std::string> before_;
};

double setting(const char* name, double otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : std::stod(value);
}

std::string describe(const std::vector<NodeInfo>& nodes) {
  std::string lines;
  for (const NodeInfo& node : nodes) {
    lines += "\n  " + node.op;
    for (const Port& input : node.inputs) lines += " " + to_string(input.info);
    for (const Port& output : node.outputs) lines += " -> " + to_string(output.info);
  }
  return lines;
}

std::string operators_of(const ir::Graph& graph) {
  std::string names;
  for (const ir::Node& node : graph.nodes) {
    if (!ops::is_view(node.op)) names += ops::name_of(node.op) + " ";
    for (const ir::Graph& body : node.bodies) names += operators_of(body);
  }
  return names;
}

/// What a session was seen to do.
struct Seen {
  std::string kernels;
  bool shared_work = false;
};

Results run_all(const Sample& sample, const Network& network, const Options& options,
                Seen* seen = nullptr) {
  Session session = Model(network, options).session();
  if (seen != nullptr) {
    session.observe([seen](const WorkloadEvent& event) {
      seen->kernels += text(" {}", event.kernel);
      seen->shared_work |= !event.threads.empty();
    });
  }
  Results results;
  for (const std::vector<Tensor>& inputs : sample.runs()) results.push_back(run(session, inputs));
  return results;
}

/// What is wrong, or nothing. A tolerance of 0 asks for the same bits.
std::string difference(const Results& found, const Results& expected, double tolerance) {
  for (size_t run = 0; run < found.size(); ++run) {
    for (size_t i = 0; i < found[run].size(); ++i) {
      const auto verdict = tolerance == 0 ? identical(found[run][i], expected[run][i])
                                          : close(found[run][i], expected[run][i], tolerance);
      if (!verdict) return text("run {}, output {}: {}", run, i, verdict.message());
    }
  }
  return {};
}

Options reference() { return {.backends = {"ref"}, .threads = 1, .optimize = false}; }

using Check = std::function<std::string(const Sample&, const Network&, uint64_t seed)>;

void for_each_case(int cases, const Generator& generate, const Check& check) {
  constexpr int kMostFailures = 3;
  const auto first = static_cast<uint64_t>(setting("DUNNOCK_TEST_SEED", 1));
  const auto count = static_cast<uint64_t>(std::max(1.0, cases * setting("DUNNOCK_TEST_SCALE", 1)));
  int failures = 0;
  for (uint64_t seed = first; seed < first + count && failures < kMostFailures; ++seed) {
    std::optional<Network> network;
    std::string fault;
    try {
      Sample sample(seed);
      generate(sample);
      network = sample.builder.build();
      fault = check(sample, *network, seed);
    } catch (const Error& error) {
      fault = error.what();
    }
    if (fault.empty()) continue;
    ++failures;
    ADD_FAILURE() << text("DUNNOCK_TEST_SCALE=0 DUNNOCK_TEST_SEED={}: {}{}", seed, fault,
                          network ? describe(network->place(reference())) : "");
  }
}

/// A back end that is missing or has failed would otherwise pass, by leaving all to `ref`.
void fail_on_warning(LogLevel level, std::string_view message) {
  if (level == LogLevel::Warning) fail(ErrorKind::Backend, "{}", message);
}

/// Runs one test's cases on targets. They share contexts, as threads take longer to start than most
/// cases do to run.
class TargetRunner {
 public:
  Results run(const Target& target, int threads, const Sample& sample, const Network& network) {
    const IsaScope scope(target.isa);
    Options options{.backends = {target.backend}, .optimize = sample.optimize, .cache_folder = ""};
    options.fp16 = sample.fp16 && target.has_halves;
    if (sample.may_fall_back || target.is_partial) options.backends.emplace_back("ref");
    const ContextOptions context{.threads = threads, .spin = {}, .log = fail_on_warning};
    options.context = contexts_.try_emplace(threads, context).first->second;
    last_ = text("{} {} with {} threads", target.backend, target.isa, threads);
    seen_ = {};
    return run_all(sample, network, options, &seen_);
  }

  [[nodiscard]] bool shared_work() const { return seen_.shared_work; }

  /// Describes the last run, of which this is true.
  [[nodiscard]] std::string blame(std::string_view what) const {
    return text("{} {}\n  kernels:{}", last_, what, seen_.kernels);
  }

 private:
  std::map<int, Context> contexts_;
  std::string last_;
  Seen seen_;
};

}  // namespace

void compare_backends(int cases, const Generator& generate) {
  const std::vector<Target> targets = all_targets();
  TargetRunner runner;
  for_each_case(cases, generate, [&](const Sample& sample, const Network& network, uint64_t seed) {
    const Results expected = run_all(sample, network, reference());
    for (size_t i = 0; i < targets.size(); ++i) {
      if (sample.fp16 && !targets[i].has_halves) continue;
      const Results alone = runner.run(targets[i], 1, sample, network);
      std::string fault = difference(alone, expected, sample.tolerance);
      if (!fault.empty()) return runner.blame("differs from ref in " + fault);
      // The turn that has no count leaves its time to compare_threads.
      const size_t turn = (seed + i) % (kThreadCounts.size() + 1);
      if (!targets[i].uses_threads || turn == kThreadCounts.size()) continue;
      fault = difference(runner.run(targets[i], kThreadCounts[turn], sample, network), alone, 0);
      if (!fault.empty()) return runner.blame("differs from one thread in " + fault);
    }
    return std::string();
  });
}

void compare_threads(int cases, const Generator& generate) {
  const std::vector<Target> targets = cpu_targets();
  TargetRunner runner;
  for_each_case(cases, generate, [&](const Sample& sample, const Network& network, uint64_t seed) {
    // The first case has the preferred one.
    const Target& target = targets[targets.size() - 1 - (seed - 1) % targets.size()];
    const Results alone = runner.run(target, 1, sample, network);
    for (const int threads : kThreadCounts) {
      const std::string fault = difference(runner.run(target, threads, sample, network), alone, 0);
      if (!fault.empty()) return runner.blame("differs from one thread in " + fault);
      if (!runner.shared_work()) return runner.blame("left all the work to one");
    }
    return std::string();
  });
}

void compare_optimized(int cases, const std::string& operators, const Generator& generate) {
  for_each_case(cases, generate, [&](const Sample& sample, const Network& network, uint64_t) {
    const Results expected = run_all(sample, network, reference());
    ir::Module module = Internals::module(network);
    passes::optimize(module, {});
    ir::verify(module.graph);
    const std::string found = operators_of(module.graph);
    if (!operators.empty() && found != operators + " ") {
      return text("the passes left \"{}\", not \"{}\"", found, operators);
    }
    const Results results = run_all(sample, network, {.backends = {"ref"}, .threads = 1});
    const std::string fault = difference(results, expected, sample.tolerance);
    return fault.empty() ? fault : text("the passes left \"{}\", wrong in {}", found, fault);
  });
}

}  // namespace dunnock::testing
