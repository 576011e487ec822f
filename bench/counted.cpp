// bench_counted [--fp16] [--once] MODEL [INPUTS OUTPUTS]
//
// Runs a model twice on one thread, with bench/instructions.cpp's marks around the second run,
// or else just once, when the count has the planning too.
// INPUTS holds each input's rank and sizes as int64, and then its elements. Without it they are
// zeros. OUTPUTS gets the results' elements.

#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <vector>

#include "dunnock/dunnock.hpp"

namespace {

using dunnock::Tensor;

Tensor read_tensor(dunnock::DataType type, std::istream& from) {
  const auto read = [&](void* to, size_t bytes) {
    if (!from.read(static_cast<char*>(to), static_cast<std::streamsize>(bytes))) {
      throw std::runtime_error("the inputs end early");
    }
  };
  int64_t rank = 0;
  read(&rank, sizeof rank);
  std::vector<int64_t> sizes(rank);
  read(sizes.data(), sizes.size() * sizeof rank);
  Tensor tensor(type, dunnock::Shape(sizes));
  read(tensor.mutable_bytes().data(), tensor.bytes().size());
  return tensor;
}

void run(const dunnock::Model& model, bool once, std::span<char*> files) {
  std::ifstream from(files.empty() ? "" : files[0], std::ios::binary);
  std::vector<Tensor> tensors;
  for (const dunnock::Port& port : model.inputs()) {
    const dunnock::Shape& shape =
        port.info.shape.is_static() ? port.info.shape : port.default_shape;
    tensors.push_back(files.empty() ? Tensor(port.info.type, shape)
                                    : read_tensor(port.info.type, from));
  }
  const std::vector<dunnock::Input> inputs(tensors.begin(), tensors.end());
  dunnock::Session session = model.session();
  if (once) getppid();
  const dunnock::Tensors results = session.run(inputs);
  if (!once) {
    std::vector<dunnock::Output> outputs;
    for (const dunnock::NamedTensor& result : results) outputs.emplace_back(result.tensor);
    getppid();
    session.run_into(inputs, outputs);
  }
  getppid();
  if (files.empty()) return;
  std::ofstream to(files[1], std::ios::binary);
  for (const dunnock::NamedTensor& result : results) {
    const auto bytes = result.tensor.bytes();
    to.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  }
}

}  // namespace

int main(int count, char** words) {
  std::span<char*> arguments = std::span(words, count).subspan(1);
  const auto take_flag = [&](std::string_view flag) {
    const bool is_given = !arguments.empty() && arguments[0] == flag;
    if (is_given) arguments = arguments.subspan(1);
    return is_given;
  };
  const bool fp16 = take_flag("--fp16");
  const bool once = take_flag("--once");
  if (arguments.size() != 1 && arguments.size() != 3) {
    std::fputs("usage: bench_counted [--fp16] [--once] MODEL [INPUTS OUTPUTS]\n", stderr);
    return 2;
  }
  try {
    run(dunnock::Model::load(arguments[0], {.threads = 1, .fp16 = fp16}), once,
        arguments.subspan(1));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
