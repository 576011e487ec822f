#include "support/differential.hpp"

#include <algorithm>
#include <cstdlib>

#include "backends/cpu/isa.hpp"
#include "core/errors.hpp"
#include "core/internals.hpp"
#include "passes/optimize.hpp"

namespace dunnock::testing {
namespace {

using Results = std::vector<Tensors>;

struct Target {
  std::string backend{};
  std::string isa{};
  std::vector<int> threads{};
  /// Whether it may leave any case to `ref`.
  bool is_partial = false;
};

/// A new back end needs only a line here.
std::vector<Target> all_targets() {
  // Each case costs OpenCL a compilation, so it is run apart, on fewer of them.
  if (std::getenv("DUNNOCK_TEST_OPENCL") != nullptr) return {{"opencl", "", {1}, true}};
  std::vector<Target> targets;
  for (const cpu::Isa isa : cpu::supported_isas()) {
    targets.push_back({"cpu", std::string(to_string(isa)), {1, 2}});
  }
  return targets;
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

/// `kernels` gets the names of those that ran.
Results run_all(const Sample& sample, const Network& network, const Options& options,
                std::string* kernels = nullptr) {
  Session session = Model(network, options).session();
  if (kernels != nullptr) {
    session.observe(
        [kernels](const WorkloadEvent& event) { *kernels += text(" {}", event.kernel); });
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

using Check = std::function<std::string(const Sample&, const Network&, const Results& expected)>;

void for_each_case(int cases, const Generator& generate, const Check& check) {
  constexpr int kMostFailures = 3;
  const auto first = static_cast<uint64_t>(setting("DUNNOCK_TEST_SEED", 1));
  const auto count = static_cast<uint64_t>(std::max(1.0, cases * setting("DUNNOCK_TEST_SCALE", 1)));
  const Options reference{.backends = {"ref"}, .threads = 1, .optimize = false};
  int failures = 0;
  for (uint64_t seed = first; seed < first + count && failures < kMostFailures; ++seed) {
    std::optional<Network> network;
    std::string fault;
    try {
      Sample sample(seed);
      generate(sample);
      network = sample.builder.build();
      fault = check(sample, *network, run_all(sample, *network, reference));
    } catch (const Error& error) {
      fault = error.what();
    }
    if (fault.empty()) continue;
    ++failures;
    ADD_FAILURE() << text("DUNNOCK_TEST_SCALE=0 DUNNOCK_TEST_SEED={}: {}{}", seed, fault,
                          network ? describe(network->place(reference)) : "");
  }
}

/// A back end that is missing or has failed would otherwise pass, by leaving all to `ref`.
void fail_on_warning(LogLevel level, std::string_view message) {
  if (level == LogLevel::Warning) fail(ErrorKind::Backend, "{}", message);
}

std::string check_target(const Target& target, const Sample& sample, const Network& network,
                         const Results& expected) {
  const IsaScope scope(target.isa);
  Options options{.backends = {target.backend}, .optimize = sample.optimize, .cache_folder = ""};
  if (sample.may_fall_back || target.is_partial) options.backends.emplace_back("ref");
  Results first;
  for (const int threads : target.threads) {
    options.context = Context({.threads = threads, .spin = {}, .log = fail_on_warning});
    std::string kernels;
    const Results found = run_all(sample, network, options, &kernels);
    const std::string fault =
        first.empty() ? difference(found, expected, sample.tolerance) : difference(found, first, 0);
    if (!fault.empty()) {
      return text("{} {} with {} threads differs from {} in {}\n  kernels:{}", target.backend,
                  target.isa, threads, first.empty() ? "ref" : "itself", fault, kernels);
    }
    first = found;
  }
  return {};
}

}  // namespace

void compare_backends(int cases, const Generator& generate) {
  const std::vector<Target> targets = all_targets();
  for_each_case(cases, generate,
                [&](const Sample& sample, const Network& network, const Results& expected) {
                  for (const Target& target : targets) {
                    std::string fault = check_target(target, sample, network, expected);
                    if (!fault.empty()) return fault;
                  }
                  return std::string();
                });
}

void compare_optimized(int cases, const std::string& operators, const Generator& generate) {
  for_each_case(
      cases, generate, [&](const Sample& sample, const Network& network, const Results& expected) {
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
