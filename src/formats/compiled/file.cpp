#include "formats/compiled/file.hpp"

#include <fcntl.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "core/errors.hpp"
#include "platform/pages.hpp"

namespace dunnock::compiled {
namespace {

static_assert(std::endian::native == std::endian::little);

using Magic = std::array<char, 8>;
constexpr Magic kMagic{'\x89', 'D', 'N', 'K', '\r', '\n', '\x1a', '\n'};
constexpr uint32_t kVersion = 1;

// A piece is hashed while its copy is still in the second-level cache.
constexpr size_t kPieceBytes = 128 << 10;
// Less than this is read sooner than other threads wake.
constexpr int64_t kSharedBytes = 1 << 20;

constexpr std::array<std::byte, kAlignment> kPadding{};

struct Header {
  Magic magic = kMagic;
  uint32_t version = kVersion;
  uint32_t sections = 0;
  uint64_t file_size = 0;

  /// Where the table ends, and the checksum of all before it lies.
  [[nodiscard]] uint64_t table_end() const { return sizeof(Header) + sections * sizeof(Section); }
  [[nodiscard]] uint64_t front_size() const { return table_end() + sizeof(uint64_t); }
};
static_assert(sizeof(Header) == 24 && sizeof(Section) == 32);

uint64_t checksum(const std::byte* bytes, uint64_t size) { return XXH3_64bits(bytes, size); }

/// Writes the checksum that follows the table.
void seal(const Header& header, std::byte* file) {
  const uint64_t sum = checksum(file, header.table_end());
  copy_bytes(file + header.table_end(), &sum, sizeof sum);
}

bool lies_within(const Section& section, uint64_t first, uint64_t end) {
  return section.offset >= first && section.offset <= end && section.size <= end - section.offset;
}

std::string system_message() { return std::generic_category().message(errno); }

}  // namespace

std::optional<File> File::open(const std::filesystem::path& path, bool map) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return std::nullopt;
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  File file;
  file.descriptor_ = {new int(descriptor), [](const int* held) {
                        close(*held);
                        delete held;
                      }};
  file.size_ = lseek(descriptor, 0, SEEK_END);
  if (!file.is_compiled()) return std::nullopt;
  file.read_table();
  if (map) file.mapping_ = platform::map_file(descriptor, file.size_);
  return file;
}

std::optional<File> File::open(std::span<const std::byte> bytes) {
  File file;
  file.bytes_ = bytes.data();
  file.size_ = std::ssize(bytes);
  if (!file.is_compiled()) return std::nullopt;
  file.read_table();
  return file;
}

bool File::is_compiled() const {
  Magic magic{};
  if (size_ < std::ssize(magic)) return false;
  copy(0, std::as_writable_bytes(std::span(magic)));
  return magic == kMagic;
}

void File::read_table() {
  const auto size = static_cast<uint64_t>(size_);
  Header header;
  if (size < sizeof header) invalid("the file is cut short: it has only {} bytes", size);
  copy(0, std::as_writable_bytes(std::span(&header, 1)));
  if (header.version != kVersion) {
    unsupported("the file has format version {}, and this release reads version {}", header.version,
                kVersion);
  }
  if (const uint64_t wanted = std::max(header.file_size, header.front_size()); size < wanted) {
    invalid("the file is cut short: it has {} bytes of {}", size, wanted);
  }
  const Buffer front(static_cast<int64_t>(header.front_size()));
  copy(0, {front.data(), header.front_size()});
  uint64_t stored = 0;
  copy_bytes(&stored, front.data() + header.table_end(), sizeof stored);
  if (checksum(front.data(), header.table_end()) != stored) {
    invalid("the file is damaged: its table of sections fails its checksum");
  }
  sections_.resize(header.sections);
  copy_bytes(sections_.data(), front.data() + sizeof header, sections_.size() * sizeof(Section));
  uint64_t end = header.front_size();
  for (const Section& section : sections_) {
    if (section.offset % kAlignment != 0 || !lies_within(section, end, header.file_size)) {
      invalid("a section of {} bytes at byte {} is misaligned, out of order or outside the file",
              section.size, section.offset);
    }
    end = section.offset + section.size;
  }
}

void File::copy(uint64_t offset, std::span<std::byte> to) const {
  if (!descriptor_) return copy_bytes(to.data(), bytes_ + offset, to.size());
  while (!to.empty()) {
    const ssize_t count = pread(*descriptor_, to.data(), to.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      fail(ErrorKind::File, "can't read byte {}: {}", offset,
           count == 0 ? "the file has shrunk" : system_message());
    }
    offset += count;
    to = to.subspan(count);
  }
}

void File::copy_section(size_t number, std::byte* to) const {
  const Section& section = sections_[number];
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (uint64_t done = 0; done < section.size; done += kPieceBytes) {
    const size_t count = std::min(kPieceBytes, section.size - done);
    copy(section.offset + done, {to + done, count});
    XXH3_64bits_update(&state, to + done, count);
  }
  require_checksum(number, XXH3_64bits_digest(&state));
}

void File::require_checksum(size_t number, uint64_t found) const {
  const Section& section = sections_[number];
  if (found == section.checksum) return;
  invalid("the file is damaged: section {} ({}) fails its checksum", number,
          std::string_view(section.kind.data(), section.kind.size()));
}

bool File::has(Kind kind) const {
  return std::ranges::find(sections_, kind, &Section::kind) != sections_.end();
}

Buffer File::read(Kind kind) const {
  const auto found = std::ranges::find(sections_, kind, &Section::kind);
  if (found == sections_.end()) {
    invalid("the file has no {} section", std::string_view(kind.data(), kind.size()));
  }
  Buffer bytes(static_cast<int64_t>(found->size));
  copy_section(found - sections_.begin(), bytes.data());
  return bytes;
}

std::vector<Buffer> File::read_data(std::span<const uint32_t> numbers, Team& team) const {
  int64_t total = 0;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i] >= sections_.size() || sections_[numbers[i]].kind != kData ||
        (i > 0 && numbers[i] <= numbers[i - 1])) {
      invalid("section {} is missing, holds no data or is listed out of order", numbers[i]);
    }
    total += static_cast<int64_t>(sections_[numbers[i]].size);
  }
  std::vector<Buffer> parts;
  for (const uint32_t number : numbers) {
    const Section& section = sections_[number];
    const auto size = static_cast<int64_t>(section.size);
    parts.push_back(mapping_ ? Buffer({mapping_, mapping_.get() + section.offset}, size)
                             : Buffer(size));
  }
  Team alone;
  (total < kSharedBytes ? alone : team).run(std::ssize(parts), [&](int64_t i, int) {
    if (mapping_) {
      require_checksum(numbers[i], checksum(parts[i].data(), parts[i].size()));
    } else {
      copy_section(numbers[i], parts[i].data());
    }
  });
  return parts;
}

uint32_t FileLayout::add(Kind kind, std::span<const std::byte> bytes) {
  const uint64_t sum = checksum(bytes.data(), bytes.size());
  for (auto [entry, end] = by_checksum_.equal_range(sum); entry != end; ++entry) {
    const uint32_t number = entry->second;
    if (sections_[number].kind == kind && std::ranges::equal(contents_[number], bytes)) {
      return number;
    }
  }
  const auto number = static_cast<uint32_t>(sections_.size());
  sections_.push_back({.kind = kind, .size = bytes.size(), .checksum = sum});
  contents_.push_back(bytes);
  by_checksum_.emplace(sum, number);
  return number;
}

std::vector<std::span<const std::byte>> FileLayout::pieces() {
  Header header{.sections = static_cast<uint32_t>(sections_.size())};
  header.file_size = header.front_size();
  front_.resize(header.front_size());
  std::vector<std::span<const std::byte>> pieces{front_};
  for (size_t i = 0; i < sections_.size(); ++i) {
    sections_[i].offset = round_up(static_cast<int64_t>(header.file_size), kAlignment);
    pieces.emplace_back(kPadding.data(), sections_[i].offset - header.file_size);
    pieces.push_back(contents_[i]);
    header.file_size = sections_[i].offset + sections_[i].size;
  }
  copy_bytes(front_.data(), &header, sizeof header);
  copy_bytes(front_.data() + sizeof header, sections_.data(), sections_.size() * sizeof(Section));
  seal(header, front_.data());
  return pieces;
}

Buffer virtual_zeros(int64_t size) { return {platform::map_zeros(size), size}; }

void repair_checksums(std::span<std::byte> file) {
  Header header;
  if (file.size() < sizeof header) return;
  copy_bytes(&header, file.data(), sizeof header);
  if (file.size() < header.front_size()) return;
  uint64_t end = header.front_size();
  for (uint64_t entry = sizeof header; entry < header.table_end(); entry += sizeof(Section)) {
    Section section;
    copy_bytes(&section, &file[entry], sizeof section);
    if (!lies_within(section, end, file.size())) continue;
    section.checksum = checksum(file.data() + section.offset, section.size);
    copy_bytes(&file[entry], &section, sizeof section);
    end = section.offset + section.size;
  }
  seal(header, file.data());
}

}  // namespace dunnock::compiled
