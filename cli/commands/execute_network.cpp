#include <algorithm>
#include <chrono>
#include <numeric>

#include "armnn/detail/backends.hpp"
#include "armnn/detail/run_times.hpp"
#include "commands/commands.hpp"
#include "commands/execute_network_flags.hpp"
#include "commands/execute_network_tensors.hpp"
#include "dunnock/model.hpp"
#include "inputs/inputs.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

using PortIndices = std::vector<std::size_t>;

/// Where each named port is; or every port, if there are no names.
PortIndices positions_of(const std::vector<std::string>& names, const std::vector<Port>& ports,
                         std::string_view kind) {
  PortIndices positions(names.empty() ? ports.size() : 0);
  std::iota(positions.begin(), positions.end(), 0);
  for (const std::string& name : names) {
    const std::optional<std::size_t> port = find_port(ports, name);
    if (!port) {
      fail(ErrorKind::InvalidInput, "the model has no {0} '{1}'. Its {0}s: {2}", kind, name,
           describe(ports));
    }
    positions.push_back(*port);
  }
  return positions;
}

Model load(const ExecuteRequest& request) {
  const auto choice = armnn::detail::choose_backends(request.compute, {});
  // If none is available, the engine says why.
  Options options{.backends = choice.backends.empty() ? request.compute : choice.backends,
                  .threads = request.threads,
                  .fp16 = request.fp16};
  if (!request.shapes.empty()) {
    const std::vector<Port> ports = Network::load(request.model).inputs();
    const PortIndices order = positions_of(request.input_names, ports, "input");
    if (request.shapes.size() > order.size()) {
      fail(ErrorKind::InvalidInput, "too many shapes for -s: expected {}, found {}", order.size(),
           request.shapes.size());
    }
    for (std::size_t index = 0; index < request.shapes.size(); ++index) {
      options.input_shapes.emplace_back(ports[order[index]].name, request.shapes[index]);
    }
  }
  Model model = Model::load(request.model, options);
  for (const std::string& warning : armnn::detail::backend_warnings(choice, model)) {
    note("Warning: " + warning);
  }
  return model;
}

void require_whole_sets(std::size_t files, std::size_t ports, std::string_view kind) {
  if (files == 0 || (ports > 0 && files % ports == 0)) return;
  fail(ErrorKind::InvalidInput, "expected {} {} files, or a multiple of that, found {}", ports,
       kind, files);
}

/// The inputs of each run that has its own, in the model's order.
std::vector<std::vector<Tensor>> input_sets(const ExecuteRequest& request,
                                            const std::vector<Port>& ports) {
  const PortIndices order = positions_of(request.input_names, ports, "input");
  const std::vector<std::string>& files = request.input_files;
  if (files.empty()) {
    note("Warning: no data is given with -d, so the inputs are zeros");
    return {zeros_for(ports)};
  }
  if (!std::ranges::is_permutation(order, positions_of({}, ports, "input"))) {
    fail(ErrorKind::InvalidInput, "-i must name each of the model's {} inputs once", ports.size());
  }
  require_whole_sets(files.size(), ports.size(), "input");
  std::vector<std::vector<Tensor>> sets(files.size() / ports.size(),
                                        std::vector<Tensor>(ports.size()));
  for (std::size_t file = 0; file < files.size(); ++file) {
    const std::size_t port = order[file % ports.size()];
    sets[file / ports.size()][port] = read_tensor_file(files[file], ports[port], request.quantize);
  }
  return sets;
}

void execute(const ExecuteRequest& request) {
  const Model model = load(request);
  const PortIndices shown = positions_of(request.output_names, model.outputs(), "output");
  const std::vector<std::string>& files = request.output_files;
  require_whole_sets(files.size(), shown.size(), "output");
  const auto sets = input_sets(request, model.inputs());
  if (std::ssize(sets) > request.iterations) {
    note(fmt::format("Warning: -d gives {0} sets of inputs, but only {1} will run; add -I {0}",
                     sets.size(), request.iterations));
  }

  armnn::detail::RunTimes times;
  Session session = model.session();
  if (request.profile) session.observe([&](const WorkloadEvent& event) { times.add(event); });
  std::size_t written = 0;
  for (std::int64_t iteration = 0; iteration < request.iterations; ++iteration) {
    const std::vector<Tensor>& set = sets[iteration % sets.size()];
    const std::vector<Input> inputs(set.begin(), set.end());
    const auto start = std::chrono::steady_clock::now();
    const Tensors outputs = session.run(inputs);
    const std::chrono::nanoseconds duration = std::chrono::steady_clock::now() - start;
    if (request.profile) times.runs.durations.push_back(duration);

    for (const std::size_t position : shown) {
      const Port& port = model.outputs()[position];
      const Tensor tensor = request.dequantize && !port.info.quantization.empty()
                                ? dequantize(outputs[position], port.info.quantization)
                                : outputs[position];
      if (!files.empty()) write_tensor_file(files[written++ % files.size()], port, tensor);
      if (!request.quiet) print(tensor_line(port.name, tensor));
    }
    note(fmt::format("Inference time: {:.2f} ms",
                     std::chrono::duration<double, std::milli>(duration).count()));
  }
  if (request.profile) print(armnn::detail::to_json(times));
}

}  // namespace

void execute_network(int count, const char* const* words) {
  if (const std::optional<ExecuteRequest> request = parse_execute_request(count, words)) {
    execute(*request);
  }
}

}  // namespace dunnock::cli
