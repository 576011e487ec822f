#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "core/file.hpp"
#include "dunnock/options.hpp"
#include "graph/module.hpp"

namespace dunnock::formats {

/// Reads as much of a model as importing needs to begin with. Throws if a large file doesn't begin
/// as a model does, which spares reading the rest.
FileBytes read_model(const std::filesystem::path& path);
/// The bytes must outlive the result.
FileBytes read_model(std::span<const std::byte> bytes);

/// Tells the format from the contents, imports the model, and verifies it. `model_path` is where
/// the file lies, if it is on disk.
///
/// A damaged model throws. An operator that is valid but not implemented becomes a Custom node with
/// a refusal, so that one message can list them all, and the model can still be inspected.
ir::Module import_model(const FileBytes& file,
                        const std::optional<std::filesystem::path>& model_path,
                        const Options& options);

/// Throws if the options give a shape for anything but these and their dimensions.
void require_shapes_of_inputs(const std::vector<Port>& inputs, const Options& options);

/// The shape that `options` gives for an input, or else the one that it has.
Shape chosen_shape(const Port& input, const Options& options);

/// The same for each, with the sizes that `options` gives for dimensions by their names. A name
/// that an input has too is that input's.
std::vector<Shape> chosen_shapes(const std::vector<Port>& inputs, const Options& options);

/// `name`, with a number after it if it has been taken before.
std::string unique_name(std::string name, std::map<std::string, int>& counts);

}  // namespace dunnock::formats
