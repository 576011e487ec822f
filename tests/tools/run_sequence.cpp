// run_sequence MODEL BACKEND INPUTS OUTPUTS
//
// Runs one session again and again, to test state. INPUTS holds the bytes of every input of the
// first run, then of the second, and so on. OUTPUTS gets the results in the same way.

#include <cstdio>
#include <fstream>
#include <vector>

#include "dunnock/dunnock.hpp"

namespace {

void run(const dunnock::Model& model, std::istream& from, std::ostream& to) {
  dunnock::Session session = model.session();
  std::vector<dunnock::Tensor> tensors;
  for (const dunnock::Port& port : model.inputs()) {
    tensors.emplace_back(port.info.type,
                         port.info.shape.is_static() ? port.info.shape : port.default_shape);
  }
  const std::vector<dunnock::Input> inputs(tensors.begin(), tensors.end());
  while (from.peek() != std::istream::traits_type::eof()) {
    for (const dunnock::Tensor& tensor : tensors) {
      from.read(reinterpret_cast<char*>(tensor.mutable_bytes().data()), std::ssize(tensor.bytes()));
    }
    if (!from) throw std::runtime_error("the inputs end in the middle of a run");
    for (const dunnock::NamedTensor& output : session.run(inputs)) {
      const auto bytes = output.tensor.bytes();
      to.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    }
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 5) {
    std::fputs("usage: run_sequence MODEL BACKEND INPUTS OUTPUTS\n", stderr);
    return 2;
  }
  try {
    std::ifstream from(arguments[3], std::ios::binary);
    std::ofstream to(arguments[4], std::ios::binary);
    run(dunnock::Model::load(arguments[1], {.backends = {arguments[2], "ref"}, .threads = 1}), from,
        to);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
