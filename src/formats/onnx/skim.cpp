// Field numbers are those of onnx.proto, as in proto.cpp.

#include "formats/onnx/skim.hpp"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

namespace dunnock::onnx {
namespace {

/// The messages on the way to a tensor's elements.
enum class Message { Model, Graph, Node, Attribute, Tensor, Elements, Other };

Message message_in(Message outer, uint32_t field) {
  using enum Message;
  if (outer == Model && field == 7) return Graph;
  if (outer == Graph && field == 1) return Node;
  if (outer == Node && field == 5) return Attribute;
  if (outer == Attribute && field == 6) return Graph;
  if ((outer == Graph || outer == Attribute) && field == 5) return Tensor;
  return outer == Tensor && (field == 4 || field == 9 || field == 10) ? Elements : Other;
}

class Skimmer {
 public:
  explicit Skimmer(FileBytes& file)
      : file_(file), start_(reinterpret_cast<const char*>(file.bytes().data())) {}

  void skim_file() {
    try {
      skim({start_, file_.bytes().size()}, Message::Model, 0);
    } catch (const protozero::exception&) {
      return;  // Parsing stops no later, and says why.
    }
  }

 private:
  // More than a field's key and its length or number can take.
  static constexpr size_t kHeadBytes = 32;
  static constexpr size_t kLeastRead = 4096;
  static constexpr int kDeepest = 64;

  void skim(protozero::pbf_reader reader, Message message, int depth) {
    while (fetch_to(offset_of(reader) + kHeadBytes), reader.next()) {
      const Message inner = message_in(message, reader.tag());
      if (reader.wire_type() != protozero::pbf_wire_type::length_delimited) {
        reader.skip();
        continue;
      }
      const protozero::data_view field = reader.get_view();
      if (field.size() < FileBytes::kLargeBytes || inner == Message::Other || depth == kDeepest) {
        fetch_to(offset_of(reader));
      } else if (inner == Message::Elements) {
        fetched_ = std::max(fetched_, offset_of(reader));
      } else {
        skim(protozero::pbf_reader(field), inner, depth + 1);
      }
    }
  }

  [[nodiscard]] size_t offset_of(const protozero::pbf_reader& reader) const {
    return reader.data().data() - start_;
  }

  void fetch_to(size_t end) {
    const std::span<const std::byte> rest = file_.bytes().subspan(fetched_);
    if (end <= fetched_ || rest.empty()) return;
    const size_t size = std::min(std::max(end - fetched_, kLeastRead), rest.size());
    file_.fetch(rest.first(size));
    fetched_ += size;
  }

  FileBytes& file_;
  const char* start_;
  /// All before this is fetched, or needn't be.
  size_t fetched_ = 0;
};

}  // namespace

void skim(FileBytes& file) { Skimmer(file).skim_file(); }

}  // namespace dunnock::onnx
