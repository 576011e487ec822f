#include "arrays/numpy.hpp"

#include <zip.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "core/unicode.hpp"
#include "dunnock/options.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

/// Deflate packs at most 1,032 bytes into one, so more comes only of entries that overlap.
constexpr std::size_t kMostExpansion = 1100;

struct TypeCode {
  DataType type;
  std::string_view code;
};
constexpr std::array<TypeCode, 12> kTypeCodes{{
    {DataType::Float32, "f4"},
    {DataType::Float16, "f2"},
    {DataType::Float64, "f8"},
    {DataType::Int8, "i1"},
    {DataType::UInt8, "u1"},
    {DataType::Int16, "i2"},
    {DataType::UInt16, "u2"},
    {DataType::Int32, "i4"},
    {DataType::UInt32, "u4"},
    {DataType::Int64, "i8"},
    {DataType::UInt64, "u8"},
    {DataType::Bool, "b1"},
}};

struct NpyHeader {
  DataType type = DataType::Float32;
  bool big_endian = false;
  bool column_major = false;
  Shape shape{};
};

[[noreturn]] void damaged(std::string_view what) {
  fail(ErrorKind::InvalidInput, "the .npy header is damaged: {}", what);
}

/// Removes the first `count` bytes of `rest`, and returns them.
std::string_view take(std::string_view& rest, std::size_t count) {
  if (count > rest.size())
    fail(ErrorKind::InvalidInput, "the .npy file is truncated in its header");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header, a Python dictionary, from the value of `key` onwards.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) damaged(fmt::format("it has no '{}'", key));
  header.remove_prefix(colon + 1);
  skip(header, " ");
  return header;
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(')) damaged("its shape isn't a tuple");
  text.remove_prefix(1);
  Shape shape;
  // Python 2 wrote an L after long integers.
  for (skip(text, " "); !text.starts_with(')'); skip(text, " ,L")) {
    std::int64_t size = 0;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), size);
    if (parsed.ec != std::errc() || size < 0) damaged("its shape isn't a tuple of sizes");
    text.remove_prefix(parsed.ptr - text.data());
    shape.push_back(size);
  }
  return shape;
}

/// Removes the header from a .npy file, and returns its text.
std::string_view take_header(std::string_view& bytes) {
  if (!is_npy(bytes)) fail(ErrorKind::InvalidInput, "expected a .npy array, found another format");
  take(bytes, kMagic.size());
  const int version = static_cast<unsigned char>(take(bytes, 2)[0]);
  if (version < 1 || version > 3) {
    fail(ErrorKind::InvalidInput, "expected .npy version 1, 2 or 3, found {}", version);
  }
  std::uint32_t length = 0;
  const std::string_view length_bytes = take(bytes, version == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return take(bytes, length);
}

/// Such as "<f4".
std::string_view type_text(std::string_view header) {
  std::string_view type = value_of(header, "descr");
  skip(type, "'\"");
  return type.substr(0, type.find_first_of("'\""));
}

std::optional<DataType> find_type(std::string_view type) {
  skip(type, "<>|=");
  const auto* found = std::ranges::find(kTypeCodes, type, &TypeCode::code);
  return found == kTypeCodes.end() ? std::nullopt : std::optional(found->type);
}

bool is_string_type(std::string_view type) { return type.find_first_of("SU") == 1; }

std::string type_refusal(std::string_view type) {
  const std::string_view kind = is_string_type(type)     ? "strings"
                                : type.starts_with("|O") ? "Python objects"
                                : type.starts_with('[')  ? "records"
                                                         : "";
  return "expected an array of real numbers or booleans, found " +
         (kind.empty() ? fmt::format("the NumPy type '{}'", type) : std::string(kind));
}

NpyHeader parse_header(std::string_view text) {
  NpyHeader header;
  const std::string_view type = type_text(text);
  const std::optional<DataType> found = find_type(type);
  if (!found) fail(ErrorKind::InvalidInput, "{}", type_refusal(type));
  header.type = *found;
  header.big_endian = type.starts_with('>');
  const std::string_view order = value_of(text, "fortran_order");
  header.column_major = order.starts_with("True");
  if (!header.column_major && !order.starts_with("False")) damaged("its order is unknown");
  header.shape = parse_shape(value_of(text, "shape"));
  return header;
}

/// Fills `tensor` from elements whose first index varies fastest.
void copy_column_major(std::string_view data, const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const std::size_t size = size_of(tensor.type());
  for (std::size_t from = 0; from < data.size(); from += size) {
    std::size_t rest = from / size;
    std::size_t to = 0;
    for (const std::int64_t dimension : shape) {
      to = to * dimension + rest % dimension;
      rest /= dimension;
    }
    std::memcpy(&tensor.mutable_bytes()[to * size], &data[from], size);
  }
}

/// The name, as a path that stays within the folder that the archive is unpacked into.
std::string confined(std::string name) {
  constexpr std::string_view kSlashes = "/\\";
  if (name.find_first_of(kSlashes) == 0) name[0] = '_';
  if (name.find(':') == 1 && name.find_first_of(kSlashes) == 2) name[1] = '_';
  for (std::size_t start = 0; start < name.size();) {
    const std::size_t end = std::min(name.find_first_of(kSlashes, start), name.size());
    if (name.compare(start, end - start, "..") == 0) name.replace(start, 2, "__");
    start = end + 1;
  }
  return name;
}

/// NumPy finds the entry "a.npy" by that name as well as by "a", so each takes both. `taken`
/// keeps the count of each name's copies, so that a thousandth copy needn't try the rest.
std::string entry_name(std::string_view wanted, std::map<std::string, int>& taken) {
  constexpr std::size_t kLongestName = 4096;
  std::string base = confined(printable(valid_utf8(wanted.substr(0, kLongestName))));
  if (base.empty()) base = "output";
  std::string name = base;
  while (taken.contains(name) || taken.contains(name + ".npy")) {
    name = fmt::format("{}_{}", base, ++taken.try_emplace(base, 1).first->second);
  }
  taken.insert({{name, 1}, {name + ".npy", 1}});
  return name + ".npy";
}

/// An entry's bytes. Memory grows only with what is really there, up to `allowed`, which it
/// reduces.
std::string read_entry(zip_t* archive, zip_uint64_t index, std::size_t& allowed) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0),
                                                                zip_fclose);
  if (!file) fail(ErrorKind::InvalidInput, "it can't be read ({})", zip_strerror(archive));
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (const zip_int64_t count = zip_fread(file.get(), block.data(), block.size())) {
    if (count < 0)
      fail(ErrorKind::InvalidInput, "it is damaged ({})", zip_file_strerror(file.get()));
    if (static_cast<std::size_t>(count) > allowed) {
      fail(ErrorKind::Limit, "the archive unpacks to over 4 GiB, or over {} times its size",
           kMostExpansion);
    }
    allowed -= count;
    bytes.append(block.data(), count);
    if (bytes.size() >= kMagic.size() && !is_npy(bytes)) break;
  }
  return bytes;
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(kMagic); }

Tensor decode_npy(std::string_view bytes) {
  const NpyHeader header = parse_header(take_header(bytes));

  const std::size_t size = size_of(header.type);
  const auto count = static_cast<std::size_t>(header.shape.element_count());
  if (bytes.size() / size != count || bytes.size() % size != 0) {
    fail(ErrorKind::InvalidInput, "the .npy file is {}: {} takes {:.0f} bytes, and it holds {}",
         bytes.size() / size < count ? "truncated" : "too long",
         to_string(TensorInfo{header.type, header.shape}),
         static_cast<double>(count) * static_cast<double>(size), bytes.size());
  }
  Tensor tensor(header.type, header.shape);
  const std::span<std::byte> elements = tensor.mutable_bytes();
  if (header.column_major) {
    copy_column_major(bytes, tensor);
  } else {
    std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(elements.data()));
  }
  for (std::size_t at = 0; header.big_endian && at < elements.size(); at += size) {
    std::reverse(&elements[at], &elements[at] + size);
  }
  if (header.type == DataType::Bool) {
    for (std::byte& element : elements) element = std::byte{element != std::byte{0}};
  }
  return tensor;
}

bool is_npz(std::string_view bytes) {
  return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6");
}

Tensors decode_npz(std::string_view bytes) {
  return decode_npz(bytes, [](const std::string&) { return true; });
}

Tensors decode_npz(std::string_view bytes,
                   const std::function<bool(const std::string&)>& is_wanted) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      is_npz(bytes) ? zip_open_from_source(source, ZIP_RDONLY, nullptr) : nullptr, zip_discard);
  if (!archive) {
    zip_source_free(source);
    fail(ErrorKind::InvalidInput, "{}",
         is_npz(bytes) ? "the .npz archive is damaged or truncated"
                       : "expected a .npz archive, found another format");
  }
  std::size_t allowed = std::min<std::size_t>(bytes.size() * kMostExpansion, Limits{}.tensor_bytes);
  std::vector<NamedTensor> tensors;
  std::set<std::string> names;
  // Why the first array was left out, and the first that might hold numbers, with its place.
  std::string first_refusal;
  std::string refusal_in_order;
  std::size_t place = 0;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* stored = zip_get_name(archive.get(), index, 0);
    std::string name = stored != nullptr ? stored : "";
    // Archivers add folders, and on a Mac, files of their own.
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    if (!names.insert(name).second) fail(ErrorKind::InvalidInput, "it holds '{}' twice", name);
    try {
      const std::string entry = read_entry(archive.get(), index, allowed);
      std::string_view rest = entry;
      const std::string_view type = type_text(take_header(rest));
      if (find_type(type) || is_wanted(name)) {
        tensors.push_back({name, decode_npy(entry)});
        continue;
      }
      const std::string refusal = fmt::format("entry '{}': {}", name, type_refusal(type));
      if (first_refusal.empty()) first_refusal = refusal;
      if (!is_string_type(type) && refusal_in_order.empty()) {
        refusal_in_order = refusal;
        place = tensors.size();
      }
    } catch (const Error& error) {
      fail(error.kind(), "entry '{}': {}", name, error.what());
    }
  }
  if (tensors.empty() && !first_refusal.empty()) fail(ErrorKind::InvalidInput, "{}", first_refusal);
  if (!refusal_in_order.empty() && place < tensors.size() &&
      std::ranges::none_of(names, is_wanted)) {
    fail(ErrorKind::InvalidInput, "{}; remove it, or name the arrays after the inputs",
         refusal_in_order);
  }
  return Tensors(std::move(tensors));
}

std::string encode_npy(const TensorView& tensor) {
  const auto* found =
      std::find_if(kTypeCodes.begin(), kTypeCodes.end(),
                   [&](const TypeCode& entry) { return entry.type == tensor.type(); });
  if (found == kTypeCodes.end()) return encode_npy(dequantize(tensor));
  std::string sizes;
  for (const std::int64_t size : tensor.shape()) sizes += fmt::format("{}, ", size);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                   size_of(tensor.type()) == 1 ? '|' : '<', found->code, sizes);
  // The elements start at a multiple of 64, after the magic, the version, the length and a newline.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ');
  header += '\n';

  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  file += header;
  file.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  return file;
}

std::string encode_npz(const Tensors& tensors) {
  // libzip would write nothing, where NumPy expects the record that ends an archive.
  if (tensors.size() == 0) return "PK\5\6" + std::string(18, '\0');
  const auto require = [](bool succeeded) {
    if (!succeeded) fail(ErrorKind::Limit, "out of memory while making the .npz archive");
  };
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> buffer(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  require(buffer != nullptr);
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open_from_source(buffer.get(), ZIP_TRUNCATE, nullptr), zip_discard);
  require(archive != nullptr);
  zip_source_keep(buffer.get());

  std::vector<std::string> files;
  files.reserve(tensors.size());
  std::map<std::string, int> taken;
  for (const NamedTensor& entry : tensors) {
    const std::string& file = files.emplace_back(encode_npy(entry.tensor));
    const zip_int64_t index = zip_file_add(
        archive.get(), entry_name(entry.name, taken).c_str(),
        zip_source_buffer(archive.get(), file.data(), file.size(), 0), ZIP_FL_ENC_UTF_8);
    require(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  require(zip_close(archive.get()) == 0);
  static_cast<void>(archive.release());  // Closing has freed it.

  zip_stat_t status;
  zip_stat_init(&status);
  require(zip_source_stat(buffer.get(), &status) == 0 && zip_source_open(buffer.get()) == 0);
  std::string bytes(status.size, '\0');
  require(zip_source_read(buffer.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  return bytes;
}

}  // namespace dunnock::cli
