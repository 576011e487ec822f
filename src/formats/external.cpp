#include "formats/external.hpp"

#include <algorithm>
#include <system_error>

#include "core/errors.hpp"

namespace dunnock::formats {
namespace {

std::filesystem::path with_links_followed(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::path real = std::filesystem::canonical(path, error);
  if (error) fail(ErrorKind::File, "can't read {}: {}", path.string(), error.message());
  return real;
}

bool is_within(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

}  // namespace

std::filesystem::path external_path(const std::optional<std::filesystem::path>& model_path,
                                    std::string_view name) {
  if (!model_path) {
    fail(ErrorKind::File, "its data is in \"{}\", so the model must be loaded from its file", name);
  }
  const std::filesystem::path relative(name);
  // A name is judged before it is looked up, so that errors don't reveal what else exists.
  if (relative.has_root_path() ||
      std::find(relative.begin(), relative.end(), "..") != relative.end()) {
    invalid("external data \"{}\" is outside the model's folder", name);
  }
  const std::filesystem::path root = with_links_followed(model_path->parent_path());
  std::filesystem::path path = with_links_followed(root / relative);
  if (!is_within(path, root) && !is_within(path, with_links_followed(*model_path).parent_path())) {
    invalid("external data \"{}\" is a link to outside the model's folder", name);
  }
  return path;
}

}  // namespace dunnock::formats
