// Loads a model with the plug-in, and says where each node runs.
//
//   use_backend PLUGIN_FOLDER MODEL

#include <dunnock/dunnock.hpp>
#include <iostream>

int main(int count, char** arguments) try {
  if (count != 3) {
    std::cerr << "usage: use_backend PLUGIN_FOLDER MODEL\n";
    return 2;
  }
  const auto model = dunnock::Model::load(
      arguments[2], {.backends = {"dense", "cpu", "ref"}, .plugin_folders = {arguments[1]}});
  for (const dunnock::NodeInfo& node : model.nodes()) {
    std::cout << node.op << " runs on " << node.backend << '\n';
  }
} catch (const dunnock::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
