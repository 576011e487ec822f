#include <network_generated.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/bools.hpp"
#include "core/errors.hpp"
#include "core/types.hpp"
#include "formats/compiled/checks.hpp"
#include "formats/compiled/compiled.hpp"
#include "ops/fields.hpp"

namespace dunnock::compiled {
namespace {

template <typename Table>
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

// Whatever the limits say, as the verifier and the reader recurse.
constexpr int kDeepestTable = 1024;
// With the offset that leads to it. Counting tables stops a file from using one many times over.
constexpr int64_t kLeastTableBytes = 8;
constexpr size_t kLongestKey = 512;

const schema::Network& verified(const Buffer& section) {
  const auto size = static_cast<size_t>(section.size());
  if (size < FLATBUFFERS_MAX_BUFFER_SIZE) {
    flatbuffers::Verifier verifier(section.as<uint8_t>(), size, kDeepestTable,
                                   size / kLeastTableBytes);
    if (schema::VerifyNetworkBuffer(verifier)) return *schema::GetNetwork(section.data());
  }
  invalid("the file is damaged: its graph isn't a sound FlatBuffer");
}

std::string_view word(const flatbuffers::String* stored) {
  return {stored->c_str(), stored->size()};
}

size_t enumerator_number(std::string_view name, const char* kind,
                         std::span<const char* const> enumerators) {
  const auto found = std::ranges::find(enumerators, name);
  if (found == enumerators.end()) unsupported("this release has no {} \"{}\"", kind, name);
  return found - enumerators.begin();
}

template <typename Enum>
Enum enumerator(const flatbuffers::String* stored) {
  const auto& [kind, enumerators] = ops::kEnumeration<Enum>;
  return static_cast<Enum>(enumerator_number(word(stored), kind, enumerators));
}

/// A uint64 is stored as the int64 that has its bits.
template <typename Integer>
Integer narrowed(int64_t stored) {
  const auto value = static_cast<Integer>(stored);
  if (static_cast<int64_t>(value) != stored) invalid("{} is out of its range", stored);
  return value;
}

/// The value of an attribute, which must be of the kind that is asked for.
template <typename Stored>
Stored required(Stored stored, const char* kind) {
  if (!stored) invalid("it must be {}", kind);
  return stored;
}

Operator operator_named(std::string_view name) {
  std::optional<Operator> found;
  ops::for_each_operator([&]<typename Op>(std::type_identity<Op>) {
    if (name == ops::kDescription<Op>.name) found.emplace(std::in_place_type<Op>);
  });
  if (!found) unsupported("this release has no operator \"{}\"", name);
  return *std::move(found);
}

/// Reads one graph section.
class Reader {
 public:
  /// Without `weights`, the section can't be a cache.
  Reader(const File& file, Kind kind, const Limits& limits, WeightCache* weights)
      : file_(file),
        limits_(limits),
        weights_(weights),
        section_(file.read(kind)),
        network_(verified(section_)),
        unread_(section_.size()) {
    module_.inputs = list<Port>(network_.inputs());
  }

  /// These are known before any weights are read.
  [[nodiscard]] const std::vector<Port>& inputs() const { return module_.inputs; }

  ir::Module read(Team& team) && {
    numbers_ = numbers(network_.sections());
    data_ = file_.read_data(numbers_, team);
    read(*network_.graph(), module_.graph);
    module_.outputs = list<Port>(network_.outputs());
    module_.variables = list<ir::Variable>(network_.variables());
    module_.signatures = list<std::string>(network_.signatures());
    if (network_.metadata() != nullptr) read(*network_.metadata(), module_.metadata);
    verify_module(module_);
    return std::move(module_);
  }

 private:
  /// Many tables could point to one long list, but no more is copied out than the section holds.
  void count_bytes(size_t bytes) {
    unread_ -= static_cast<int64_t>(bytes);
    if (unread_ < 0) invalid("the file is damaged: parts of its graph overlap");
  }

  [[gnu::noinline]] std::string string(const flatbuffers::String* stored) {
    if (stored == nullptr) return {};
    count_bytes(stored->size());
    return stored->str();
  }

  /// It copies bytes, as the verifier doesn't check the elements' alignment.
  template <typename Stored, typename Number = Stored>
  std::vector<Number> numbers(const flatbuffers::Vector<Stored>* stored) {
    static_assert(sizeof(Number) == sizeof(Stored));
    if (stored == nullptr) return {};
    count_bytes(stored->size() * sizeof(Stored));
    std::vector<Number> copy(stored->size());
    copy_bytes(copy.data(), stored->Data(), copy.size() * sizeof(Stored));
    return copy;
  }

  /// Items are read where they stay, as packed weights are found by their node's address.
  template <typename Item, typename Table>
  std::vector<Item> list(const Tables<Table>* stored) {
    std::vector<Item> items(stored == nullptr ? 0 : stored->size());
    for (size_t i = 0; i < items.size(); ++i) read(*stored->Get(i), items[i]);
    return items;
  }

  Shape shape(const flatbuffers::Vector<int64_t>* stored) {
    return stored == nullptr ? Shape::unranked() : Shape(numbers(stored));
  }

  TensorInfo info(const schema::Info& stored) {
    TensorInfo info{enumerator<DataType>(stored.type()),
                    shape(stored.shape()),
                    {numbers(stored.scales()), numbers(stored.zero_points()), stored.axis()}};
    validate_quantization(info);
    return info;
  }

  void require_cache() const {
    if (weights_ == nullptr) invalid("the portable graph can't have packed weights");
  }

  Tensor tensor(const schema::Value& stored, const TensorInfo& info) {
    if (!info.shape.is_static()) invalid("a constant can't be {}", to_string(info));
    const int64_t size = byte_count(info);
    if (size > limits_.tensor_bytes) {
      fail(ErrorKind::Limit, "a constant of {} passes the limit of {} bytes", to_string(info),
           limits_.tensor_bytes);
    }
    Buffer bytes;
    if (stored.packed()) {
      require_cache();
      // Packing at most halves the weights.
      if (zeros_.size() == 0) zeros_ = virtual_zeros(2 * file_.size());
      bytes = {zeros_.owner(), std::min(size, zeros_.size())};
    } else if (stored.constant() != nullptr) {
      read(*stored.constant(), bytes);
    }
    if (bytes.size() != size) {
      invalid("{} bytes of data don't make a tensor of {}", bytes.size(), to_string(info));
    }
    if (info.type == DataType::Bool && !stored.packed()) verify_bools(bytes);
    return {mutable_view_of(info.type, info.shape, bytes.data()), bytes.owner()};
  }

  Tensor tensor(const schema::Value& stored) { return tensor(stored, info(*stored.info())); }

  void verify_bools(const Buffer& bytes) {
    if (!verified_bools_.insert(bytes.data()).second) return;
    if (!are_bools(std::span(bytes.data(), bytes.size()))) {
      invalid("a bool is neither 0 nor 1");
    }
  }

  void read(const schema::Text& stored, std::string& text) { text = string(stored.text()); }

  void read(const schema::Bytes& stored, Buffer& bytes) {
    if (const auto section = stored.section()) {
      const auto found = std::ranges::lower_bound(numbers_, *section);
      if (found == numbers_.end() || *found != *section) {
        invalid("section {} isn't among those that the graph lists", *section);
      }
      bytes = shared(data_[found - numbers_.begin()]);
    } else {
      const std::vector<uint8_t> few = numbers(stored.bytes());
      bytes = buffer_of(few);
    }
  }

  void read(const schema::Value& stored, ir::ValueData& value) {
    value.name = string(stored.name());
    value.info = info(*stored.info());
    if (stored.constant() != nullptr || stored.packed())
      value.constant = tensor(stored, value.info);
  }

  void read(const schema::Node& stored, ir::Node& node) {
    if (++nodes_ > limits_.nodes) {
      fail(ErrorKind::Limit, "the model has more than the limit of {} nodes", limits_.nodes);
    }
    node.name = string(stored.name());
    node.op = operator_named(word(stored.op()));
    try {
      std::visit([&](auto& held) { this->read_fields(stored.attributes(), held); }, node.op);
    } catch (const Error& error) {
      rethrow_within(text("{} \"{}\"", word(stored.op()), node.name), error);
    }
    node.inputs = numbers<int32_t, Value>(stored.inputs());
    node.outputs = numbers<int32_t, Value>(stored.outputs());
    node.bodies = list<ir::Graph>(stored.bodies());
    node.refusal = string(stored.refusal());
    if (const schema::PackedWeights* packed = stored.packed()) {
      require_cache();
      weights_->add(node, {packed->form(), list<Buffer>(packed->parts())});
    }
  }

  void read(const schema::Graph& stored, ir::Graph& graph) {
    if (depth_++ > limits_.nesting) {
      fail(ErrorKind::Limit, "subgraphs are nested deeper than the limit of {}", limits_.nesting);
    }
    graph.values = list<ir::ValueData>(stored.values());
    graph.nodes = list<ir::Node>(stored.nodes());
    graph.inputs = numbers<int32_t, Value>(stored.inputs());
    graph.outputs = numbers<int32_t, Value>(stored.outputs());
    --depth_;
  }

  void read(const schema::Port& stored, Port& port) {
    port = {string(stored.name()),
            info(*stored.info()),
            string(stored.alias()),
            shape(stored.default_shape()),
            numbers(stored.mean()),
            numbers(stored.deviation()),
            stored.sample_rate(),
            list<std::string>(stored.labels()),
            stored.bgr(),
            shape(stored.declared_shape()),
            list<std::string>(stored.dimension_names())};
    if (!port.dimension_names.empty() &&
        std::ssize(port.dimension_names) != port.declared_shape.rank()) {
      invalid("\"{}\" is declared as {}, but has {} names for its dimensions", port.name,
              to_string(port.declared_shape), port.dimension_names.size());
    }
  }

  void read(const schema::Property& stored, std::pair<std::string, std::string>& property) {
    property = {string(stored.key()), string(stored.value())};
  }

  void read(const schema::Metadata& stored, Metadata& metadata) {
    metadata.producer = string(stored.producer());
    metadata.producer_version = string(stored.producer_version());
    metadata.domain = string(stored.domain());
    metadata.version = stored.version();
    metadata.description = string(stored.description());
    metadata.graph_name = string(stored.graph_name());
    metadata.graph_description = string(stored.graph_description());
    metadata.properties = list<std::pair<std::string, std::string>>(stored.properties());
    metadata.buffers = list<std::pair<std::string, std::string>>(stored.buffers());
    metadata.optional_inputs = list<Port>(stored.optional_inputs());
  }

  void read(const schema::Variable& stored, ir::Variable& variable) {
    variable = {string(stored.name()), info(*stored.info())};
    if (stored.initial() != nullptr) variable.initial = tensor(*stored.initial());
  }

  void read(const schema::Attribute& stored, op::Attribute& custom) {
    custom.name = string(stored.name());
    if (stored.integer()) return read_value(stored, custom.value.emplace<int64_t>());
    if (stored.real()) return read_value(stored, custom.value.emplace<float>());
    if (stored.text()) return read_value(stored, custom.value.emplace<std::string>());
    if (stored.integers()) return read_value(stored, custom.value.emplace<std::vector<int64_t>>());
    if (stored.reals()) return read_value(stored, custom.value.emplace<std::vector<float>>());
    if (stored.texts()) return read_value(stored, custom.value.emplace<std::vector<std::string>>());
    if (stored.tensor()) return read_value(stored, custom.value.emplace<Tensor>());
    unsupported("\"{}\" has a kind of value that this release doesn't know", custom.name);
  }

  template <typename Struct>
  void read_fields(const Tables<schema::Attribute>* stored, Struct& owner) {
    read_attributes(stored, [&](const schema::Attribute& attribute, std::string_view name) {
      bool is_known = false;
      ops::for_each_field<Struct>([&](const auto& field) {
        if (name != field.name) return;
        is_known = true;
        this->read_value(attribute, owner.*field.member);
      });
      return is_known;
    });
  }

  /// `take` says whether it knows the name.
  static void read_attributes(
      const Tables<schema::Attribute>* stored,
      const std::function<bool(const schema::Attribute&, std::string_view)>& take) {
    for (size_t i = 0; stored != nullptr && i < stored->size(); ++i) {
      const std::string_view name = word(stored->Get(i)->name());
      try {
        for (size_t earlier = 0; earlier < i; ++earlier) {
          if (word(stored->Get(earlier)->name()) == name) invalid("it is given twice");
        }
        if (!take(*stored->Get(i), name)) unsupported("this release doesn't know it");
      } catch (const Error& error) {
        rethrow_within(text("attribute \"{}\"", name), error);
      }
    }
  }

  template <typename T>
  [[gnu::noinline]] void read_value(const schema::Attribute& stored, T& value) {
    if constexpr (std::is_enum_v<T>) {
      value = enumerator<T>(required(stored.text(), "text"));
    } else if constexpr (std::is_integral_v<T>) {
      value = narrowed<T>(*required(stored.integer(), "an integer"));
    } else if constexpr (std::is_same_v<T, float>) {
      value = *required(stored.real(), "a real");
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = string(required(stored.text(), "text"));
    } else if constexpr (std::is_same_v<T, Tensor>) {
      value = tensor(*required(stored.tensor(), "a tensor"));
    } else if constexpr (std::is_same_v<T, op::Window>) {
      read_fields(required(stored.members(), "a list of attributes"), value);
    } else if constexpr (std::is_same_v<T, std::vector<op::Attribute>>) {
      value = list<op::Attribute>(required(stored.members(), "a list of attributes"));
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      value = list<std::string>(required(stored.texts(), "a list of texts"));
    } else if constexpr (std::is_same_v<T, std::vector<std::byte>>) {
      value = numbers<uint8_t, std::byte>(required(stored.bytes(), "bytes"));
    } else if constexpr (std::is_same_v<T, std::vector<float>>) {
      value = numbers(required(stored.reals(), "a list of reals"));
    } else {
      value.clear();
      for (const int64_t number : numbers(required(stored.integers(), "a list of integers"))) {
        value.push_back(narrowed<typename T::value_type>(number));
      }
    }
  }

  const File& file_;
  const Limits& limits_;
  WeightCache* weights_;
  Buffer section_;
  const schema::Network& network_;
  int64_t unread_;
  int64_t nodes_ = 0;
  int depth_ = 0;
  std::vector<uint32_t> numbers_;
  std::vector<Buffer> data_;
  std::set<const std::byte*> verified_bools_;
  Buffer zeros_;
  ir::Module module_;
};

}  // namespace

ir::Module read_network(const File& file, const Options& options, Team& team) {
  Reader reader(file, kPortableGraph, options.limits, nullptr);
  const bool has_new_shapes = check_choices(reader.inputs(), options);
  ir::Module module = std::move(reader).read(team);
  if (has_new_shapes) apply_input_shapes(module, options);
  return module;
}

ir::Module read_cache(const File& file, const std::string& key, const Options& options, Team& team,
                      WeightCache& weights) {
  if (!file.has(kCacheKey)) unsupported("the file has none");
  const Buffer section = file.read(kCacheKey);
  const std::string_view stored(section.as<char>(), section.size());
  if (stored != key) unsupported("it is for {}, not {}", stored.substr(0, kLongestKey), key);
  Reader reader(file, kCachedGraph, options.limits, &weights);
  if (check_choices(reader.inputs(), options)) unsupported("it is for other input shapes");
  return std::move(reader).read(team);
}

}  // namespace dunnock::compiled
