#include "formats/compiled/compiled.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <random>

#include "backends/cpu/products/surplus.hpp"
#include "core/file.hpp"
#include "core/internals.hpp"
#include "dunnock/builder.hpp"
#include "ops/fields.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

using Bytes = std::vector<std::byte>;
using enum DataType;

struct Anything {
  template <typename T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <typename Struct, typename... Fields>
constexpr size_t field_count() {
  if constexpr (requires { Struct{Fields{}..., Anything{}}; }) {
    return field_count<Struct, Fields..., Anything>();
  } else {
    return sizeof...(Fields);
  }
}

template <auto Enumerator>
const char* signature() {
  return __PRETTY_FUNCTION__;
}

/// A value that has no name is spelled as a number.
void expect_spelling(const std::string& signature, const std::string& name) {
  EXPECT_EQ(signature.substr(signature.find_last_of(":) ") + 1), name + "]");
}

template <typename Enum, size_t... Numbers>
void expect_enumerators(std::index_sequence<Numbers...> /*numbers*/) {
  (expect_spelling(signature<Enum(Numbers)>(), ops::kEnumeration<Enum>.enumerators[Numbers]), ...);
  expect_spelling(signature<Enum(sizeof...(Numbers))>(), std::to_string(sizeof...(Numbers)));
}

template <typename Struct>
void expect_fields() {
  static_assert(field_count<Struct>() ==
                std::tuple_size_v<decltype(ops::kDescription<Struct>.fields)>);
  ops::for_each_field<Struct>([]<typename Type>(const ops::Field<Struct, Type>&) {
    if constexpr (std::is_enum_v<Type>) {
      expect_enumerators<Type>(
          std::make_index_sequence<ops::kEnumeration<Type>.enumerators.size()>());
    }
  });
}

TEST(Fields, ListEveryFieldAndEnumerator) {
  ops::for_each_operator([]<typename Op>(std::type_identity<Op>) { expect_fields<Op>(); });
  expect_fields<op::Window>();
  expect_fields<op::Attribute>();
}

Tensor ramp(const Shape& shape) {
  std::vector<float> values(shape.element_count());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * 37 % 101) / 50 - 1;
  return Tensor::of(shape, values);
}

Network changed(const Network& network, const std::function<void(ir::Module&)>& change) {
  auto module = std::make_shared<ir::Module>(Internals::module(network));
  change(*module);
  return Internals::wrap<Network>(std::shared_ptr<const ir::Module>(module));
}

/// What a builder can't give. Nothing reads the custom nodes, so the network still runs.
void add_extras(ir::Module& module) {
  module.signatures = {"first", "second"};
  Port& input = module.inputs[0];
  input = {input.name, input.info, "alias", input.info.shape, {1, 2}, {3}, 16000, {"a", "", "c"}};
  const op::Custom custom{"Mystery",
                          {std::byte{7}},
                          "example",
                          {{"integer", int64_t{-3}},
                           {"real", -0.0F},
                           {"text", std::string()},
                           {"integers", std::vector<int64_t>{}},
                           {"reals", std::vector{1.5F}},
                           {"texts", std::vector<std::string>{"p", "q"}},
                           {"tensor", ramp({2})}}};
  for (const char* refusal : {"", "it is refused"}) {
    const Value unread = module.graph.add_value({"", {Float32, Shape::unranked()}});
    module.graph.nodes.push_back({"extra", custom, {Value::None}, {unread}, {}, refusal});
  }
}

/// Most fields are away from their defaults. version_1.dnk was saved from this.
Network every_operator() {
  using namespace op;
  Builder b;
  int outputs = 0;
  const auto give = [&](const std::vector<Value>& values) {
    for (const Value value : values) b.output(std::to_string(outputs++), value);
  };
  const auto add = [&](const Operator& op, const std::vector<Value>& inputs) {
    EXPECT_EQ(error_of([&] { give(b.add_all(op, inputs)); }), "no error");
  };
  const auto ints = [&](const std::vector<int64_t>& values) { return b.integers(values); };
  const auto matrix = [&](const Shape& shape, const std::vector<int64_t>& values) {
    return b.constant(Tensor::of(shape, values));
  };
  const auto reals = [&](const Shape& shape) { return b.constant(ramp(shape)); };
  const auto bytes = [&](const Shape& shape) {
    const Quantization quantization{{1 / 64.0F}, {0}};
    return b.constant(quantize(ramp(shape), Int8, quantization), quantization);
  };
  const Value x = b.input("x", {Float32, {1, 4, 4, 4}});
  const Value rows = b.add(Reshape{true}, {x, ints({0, 16, 4})});
  const Value flat = b.add(Reshape{}, {x, ints({-1})});
  const Value flags = b.add(Compare{CompareKind::Less}, {x, reals({4})});
  const Value count = b.add(Reduce{ReduceKind::Sum}, {b.add(Cast{Int64}, {flags})});
  const Value q = b.add(Quantize{Rounding::TiesAway}, {x}, {"q", {{Int8, {}, {{0.01F}, {3}}}}});
  const Window window{{2, 1}, {1, 2}, Padding::Explicit, {1, 0}, {0, 2}};
  const NearestRounding ceil = NearestRounding::Ceil;

  add(Unary{UnaryKind::HardSigmoid, 0.3F, 0.4F}, {x});
  add(Binary{BinaryKind::SquaredDifference}, {x, reals({4})});
  add(Select{}, {flags, x, reals({4})});
  add(Bitcast{Int32}, {x});
  add(Dequantize{}, {q});
  add(Convolution{window, 2, DynamicQuantization::RowAsymmetric}, {x, bytes({4, 2, 2, 2})});
  add(TransposedConvolution{window, 2, {1, 0}}, {x, reals({4, 2, 2, 2}), reals({4})});
  add(FullyConnected{DynamicQuantization::RowSymmetric}, {rows, bytes({3, 4})});
  add(MatMul{true, true}, {rows, reals({17, 16})});
  add(Pool{PoolKind::Average,
           {3, 2},
           {{2, 2}, {}, Padding::SameLower},
           false,
           true,
           Rounding::TiesAway},
      {q});
  add(Pool{.size = {3, 3}, .window = {{2, 2}}, .ceil_mode = true, .indices = true}, {x});
  add(Resize{{1, 2}, Interpolation::Cubic, Coordinates::Asymmetric, ceil, -0.5F, true, true, 2},
      {x, ints({3, 5})});
  add(GridSample{Interpolation::Nearest, GridPadding::Border, true}, {x, reals({1, 2, 2, 2})});
  add(RoiAlign{PoolKind::Max, 2, 3, 2, 1.5F, false}, {x, reals({1, 4}), ints({0})});
  add(Reduce{ReduceKind::Max, true, true}, {x, ints({})});
  add(ArgReduce{1, false, true, true}, {x});
  add(CumulativeSum{true, true}, {x, ints({2})});
  add(TopK{1, false}, {x, ints({2})});
  add(Softmax{1, 2, true}, {x});
  add(LayerNormalization{2, 0.1F, false}, {x});
  add(LocalResponseNormalization{1, 2, 3, 0.5F, 0.75F}, {x});
  add(Fourier{1, true, false}, {b.add(Reshape{}, {x, ints({2, 4, 4, 2})})});
  add(Fourier{.one_sided = true}, {b.add(Unsqueeze{}, {rows, ints({3})})});
  add(Determinant{}, {x});
  add(ShapeOf{}, {b.add(Range{}, {matrix({}, {0}), count, matrix({}, {2})})});
  add(Squeeze{}, {x});
  add(Transpose{}, {x});
  add(Broadcast{}, {rows, ints({2, 16, 4})});
  add(Tile{}, {flat, ints({2})});
  add(Slice{}, {flat, ints({3}), ints({9})});
  add(StridedSlice{1, 1, 2, 4, 8}, {x, ints({0, 0, 0, 1}), ints({0, 0, 0, 2}), ints({1, 1, 1, 1})});
  add(StridedSlice{.end_is_length = true}, {flat, ints({2}), ints({3}), ints({1})});
  add(Concatenate{2}, {x, x});
  add(Split{1, 2}, {x});
  add(Pad{PadMode::Reflect}, {flat, matrix({1, 2}, {2, 1})});
  const std::vector<Value> blocks{ints({2, 2}), matrix({2, 2}, {0, 0, 0, 0})};
  add(BatchToSpace{}, {b.add(SpaceToBatch{}, {x, blocks[0], blocks[1]}), blocks[0], blocks[1]});
  add(SpaceToDepth{2}, {x});
  add(DepthToSpace{2, true}, {x});
  add(Gather{2, 1}, {x, matrix({1, 2}, {3, 1})});
  add(GatherElements{1}, {rows, matrix({1, 1, 2}, {9, 5})});
  add(GatherNd{1}, {x, matrix({1, 2}, {3, 1})});
  add(ScatterElements{1, ScatterKind::Add}, {rows, matrix({1, 1, 2}, {9, 5}), reals({1, 1, 2})});
  add(ScatterNd{ScatterKind::Multiply}, {flat, matrix({2, 1}, {3, 1}), reals({2})});
  add(NonZero{}, {flags});
  add(Unique{1, true}, {rows});
  add(NonMaxSuppression{true}, {rows, reals({1, 2, 16}), ints({3})});
  add(DetectionPostProcess{2, 3, 2, 4, true, 0.1F, 0.6F, 9, 8, 4, 3},
      {rows, reals({1, 16, 2}), reals({16, 4})});
  add(Random{Distribution::Normal, ~uint64_t{5}}, {ints({3}), count});

  const auto branch = [&](UnaryKind kind) {
    return [&, kind] { return std::vector{b.add(Unary{kind}, {flat})}; };
  };
  give(b.add_if(b.add(Reduce{ReduceKind::Max}, {flags}), branch(UnaryKind::Negate),
                branch(UnaryKind::Square)));
  give(b.add_loop({.carried = {reals({})}, .scanned = {flat}, .reverse = true},
                  [&](const Trip& trip) {
                    const Value sum = b.add(Binary{}, {trip.carried[0], trip.slices[0]});
                    return TripResult{{sum}, {sum}};
                  }));
  b.variable("idle", ramp({1}));
  const int variable = b.variable("total", ramp({64}));
  b.write(variable, b.add(Binary{}, {b.read(variable), flat}));
  give({b.read(variable)});
  return changed(b.build(), add_extras);
}

/// The operators that came after those. transformers.dnk was saved from this.
Network transformer_operators() {
  using namespace op;
  Builder b;
  const auto reals = [&](const Shape& shape, DataType type = Float32) {
    return b.constant(quantize(ramp(shape), type));
  };
  const auto codes = [&](const Shape& shape) {
    return b.constant(quantize(ramp(shape), UInt8, {{1 / 128.0F}, {128}}));
  };
  const Value x = b.input("x", {Float32, {1, 3, 4, 64}});
  const Value turned = b.add(Rotary{true, 1}, {x, reals({1, 3, 8}), reals({1, 3, 8})});
  b.output("attended", b.add(Attention{0.1F, 5, 1, 0, 1, false, false}, {turned}));
  const Value keys = reals({1, 2, 5, 64});
  b.output("by head", b.add(Attention{.keys_by_head = true}, {x, keys, keys}));
  const Value choices =
      b.constant(Tensor::of<int32_t>({1, 3, 4}, {0, 1, 1, 0, 1, 1, 1, 0, 0, 0, 1, 0}));
  b.output("experts",
           b.add(PackedFullyConnected{2, true, 2}, {x, codes({400, 2, 8}), reals({400, 2}, Float16),
                                                    reals({400, 2}), reals({400}), choices}));
  b.output("halves", b.add(PackedFullyConnected{}, {x, reals({20, 64}, BFloat16)}));
  return b.build();
}

/// A layer for each form of packed weights, and a residual that is fused.
Network products(int64_t batch = 1) {
  Builder b;
  const Value x = b.input("x", {Float32, {batch, 6, 6, 16}});
  const op::Convolution same{{.padding = op::Padding::Same}};
  const Value wide = b.add(same, {x, b.constant(ramp({16, 3, 3, 16}))});
  const Value sum = b.add(op::Binary{}, {b.add(same, {wide, b.constant(ramp({16, 1, 1, 16}))}), x});
  const Value q = b.add(op::Quantize{}, {sum}, {"q", {{Int8, {}, {{0.5F}, {3}}}}});
  const Tensor weights = quantize(ramp({32, 2, 2, 16}), Int8, {{0.02F}, {0}});
  std::ranges::fill(weights.mutable_values<int8_t>().first(2), 127);  // They need a surplus.
  b.output("y", b.add(same, {q, b.constant(weights, {{0.001F}, {0}})}));
  b.output("sum", sum);
  return b.build();
}

Tensors results(const Model& model) {
  Session session = model.session();
  return run(session, {ramp(model.inputs()[0].info.shape)});
}

void expect_same_results(const Model& found, const Model& expected) {
  const Tensors left = results(found);
  const Tensors right = results(expected);
  ASSERT_EQ(left.size(), right.size());
  for (size_t i = 0; i < left.size(); ++i) EXPECT_TRUE(identical(left[i], right[i])) << i;
}

void expect_within(const std::string& message, const char* part) {
  EXPECT_NE(message.find(part), std::string::npos) << message;
}

void expect_refusal(const Bytes& file, const char* part, const Options& options = {}) {
  expect_within(error_of([&] { Network::load(file, options); }), part);
}

Bytes respelled(Bytes file, std::string_view word) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  const size_t found = text.find(word);
  EXPECT_NE(found, std::string_view::npos) << word;
  file.at(found + word.size() - 1) = std::byte{'?'};
  compiled::repair_checksums(file);
  return file;
}

class Compiled : public ::testing::Test {
 protected:
  Compiled() { std::filesystem::create_directory(folder_); }
  ~Compiled() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] Bytes saved(const Network& network) const {
    network.save(path_, options_);
    return stored();
  }
  [[nodiscard]] Bytes stored() const {
    const FileBytes file(path_);
    return {file.bytes().begin(), file.bytes().end()};
  }

  std::filesystem::path folder_ = ::testing::TempDir() + "dunnock_" + std::to_string(getpid());
  std::filesystem::path path_ = folder_ / "model.dnk";
  std::string log_;
  Options options_{.context = Context(
                       {.threads = 1, .log = [this](LogLevel, std::string_view m) { log_ += m; }})};
};

TEST_F(Compiled, KeepsEveryOperatorAndField) {
  const Network network = every_operator();
  std::set<size_t> used;
  for (const ir::Node& node : Internals::module(network).graph.nodes) used.insert(node.op.index());
  const Network later = transformer_operators();
  for (const ir::Node& node : Internals::module(later).graph.nodes) used.insert(node.op.index());
  EXPECT_EQ(used.size(), std::variant_size_v<Operator>);
  const Bytes bytes = network.to_bytes();
  const Network again = Network::load(bytes);
  EXPECT_TRUE(again.to_bytes() == bytes);
  EXPECT_EQ(again.signatures(), network.signatures());
  EXPECT_EQ(again.inputs()[0].labels, network.inputs()[0].labels);
  EXPECT_EQ(Internals::module(again).graph.nodes.back().refusal, "it is refused");
  expect_same_results(Model(again), Model(network));
  expect_same_results(Model::load(saved(network), options_), Model(network));
  EXPECT_EQ(log_, "");
}

TEST_F(Compiled, KeepsTheOperatorsOfTransformers) {
  const Network network = transformer_operators();
  const Bytes bytes = network.to_bytes();
  EXPECT_TRUE(Network::load(bytes).to_bytes() == bytes);
  expect_same_results(Model::load(bytes), Model(network));
  expect_same_results(Model::load(saved(network), options_), Model(network));
  EXPECT_EQ(log_, "");
  expect_same_results(Model::load(DUNNOCK_SOURCE "/tests/formats/transformers.dnk"),
                      Model(network));
}

TEST_F(Compiled, CachesNarrowWeightsOnlyPackedAndRefusesForgedOnes) {
  const Network network = transformer_operators();
  const Bytes file = saved(network);
  const std::optional<compiled::File> opened = compiled::File::open(file);
  ASSERT_TRUE(opened);
  const Buffer stored_key = opened.value().read(compiled::kCacheKey);
  const std::string key(stored_key.as<char>(), stored_key.size());
  Team team;
  WeightCache weights;
  const ir::Module optimized = compiled::read_cache(opened.value(), key, options_, team, weights);
  const ir::Node& experts = *std::ranges::find(optimized.graph.nodes, size_t{6},
                                               [](const auto& node) { return node.inputs.size(); });
  for (const size_t input : {1, 2, 3}) {
    const auto bytes = optimized.graph.constant(experts.inputs[input])->bytes();
    EXPECT_EQ(std::ranges::count(bytes, std::byte{0}), std::ssize(bytes)) << input;
  }

  const auto expect_refused = [&](const char* why,
                                  const std::function<void(PackedWeights&)>& forge) {
    WeightCache forged;
    for (const ir::Node& node : optimized.graph.nodes) {
      const PackedWeights* found = weights.find(node);
      if (found == nullptr) continue;
      PackedWeights copy{found->form};
      for (const Buffer& part : found->parts) copy.parts.push_back(shared(part));
      if (&node == &experts) forge(copy);
      forged.add(node, std::move(copy));
    }
    const compiled::Cache cache{key, optimized, forged};
    Bytes bytes;
    compiled::write(Internals::module(network), &cache, [&](compiled::Pieces pieces) {
      for (const auto piece : pieces) bytes.insert(bytes.end(), piece.begin(), piece.end());
    });
    log_.clear();
    expect_same_results(Model::load(bytes, options_), Model(network));
    expect_within(log_, why);
  };
  expect_refused("form", [](PackedWeights& packed) { packed.form = -1; });
  expect_refused("no part 0", [](PackedWeights& packed) {
    packed.parts[0] = Buffer(packed.parts[0].owner(), 64);
  });
  expect_refused("no part 1", [](PackedWeights& packed) { packed.parts.pop_back(); });

  Bytes damaged = file;
  const Buffer& panels = weights.find(experts)->parts[0];
  *std::search(damaged.begin(), damaged.end(), panels.data(), panels.data() + panels.size()) ^=
      std::byte{1};
  log_.clear();
  expect_same_results(Model::load(damaged, options_), Model(network));
  expect_within(log_, "fails its checksum");
}

TEST_F(Compiled, MakesTheCacheAgainForOtherOptions) {
  const Network network = products();
  const Bytes file = saved(network);
  options_.backends = {"cpu"};
  expect_same_results(Model::load(file, options_), Model(network));
  EXPECT_EQ(log_, "");
  options_.backends = {"ref", "cpu"};
  expect_same_results(Model::load(file, options_), Model(network, options_));
  expect_within(log_, "with ref before cpu");
  options_.backends = {"cpu"};
  log_.clear();
  expect_same_results(Model::load(respelled(file, compiled::fingerprint()), options_),
                      Model(network));
  expect_within(log_, "loaded without its cache: it is for");
}

TEST_F(Compiled, OutlivesItsFileOrSharesIt) {
  const Network network = products();
  network.save(path_);
  const Model mapped = Model::load(path_, {.map_file = true});
  std::string regions;
  std::getline(std::ifstream("/proc/self/maps"), regions, '\0');
  expect_within(regions, "model.dnk");
  products(2).save(path_);
  expect_same_results(mapped, Model(network));
  network.save(path_);
  const Model private_copy = Model::load(path_);
  std::ofstream(path_).close();
  expect_same_results(private_copy, Model(network));
}

TEST_F(Compiled, NarrowsInputShapesButNeverChangesThem) {
  const Bytes file = saved(products(kDynamic));
  options_.input_shapes = {{"x", {2, 6, 6, 16}}};
  const Model model = Model::load(file, options_);
  EXPECT_EQ(model.outputs()[0].info.shape, (Shape{2, 6, 6, 32}));
  expect_same_results(model, Model(products(2)));
  expect_refusal(file, "was compiled as [?, 6, 6, 16]", {.input_shapes = {{"x", {2, 7, 6, 16}}}});
  expect_refusal(file, "no such input", {.input_shapes = {{"z", {2}}}});
  expect_refusal(file, "signature \"serve\" can't be chosen", {.signature = "serve"});
}

TEST_F(Compiled, RefusesWhatItDoesNotKnowOrAllow) {
  Bytes file = every_operator().to_bytes();
  expect_refusal(respelled(file, "Determinant"), "no operator \"Determinan?\"");
  expect_refusal(respelled(file, "ceil_mode"), "attribute \"ceil_mod?\": this release doesn't");
  expect_refusal(respelled(file, "HardSigmoid"), "no UnaryKind \"HardSigmoi?\"");
  expect_refusal(file, "limit of 9 nodes", {.limits = {.nodes = 9}});
  expect_refusal(file, "deeper than the limit", {.limits = {.nesting = 0}});
  expect_refusal(file, "limit of 99 bytes", {.limits = {.tensor_bytes = 99}});
  file[8] = std::byte{2};
  expect_refusal(file, "format version 2");
}

TEST_F(Compiled, RefusesGraphsThatNoImporterWouldMake) {
  const auto expect_invalid = [](const char* part, const std::function<void(ir::Module&)>& change) {
    expect_refusal(changed(products(), change).to_bytes(), part);
  };
  expect_invalid("is listed as", [](ir::Module& m) { m.inputs[0].info.shape[1] = 2; });
  expect_invalid("lists 1 outputs", [](ir::Module& m) { m.outputs.pop_back(); });
  expect_invalid("1 bodies", [](ir::Module& m) { m.graph.nodes[0].bodies.emplace_back(); });
  expect_invalid("0 outputs", [](ir::Module& m) {
    m.graph.nodes.push_back({"", op::ReadVariable{}});
  });
  expect_invalid("starts as", [](ir::Module& m) { m.variables.push_back({"v", {}, ramp({2})}); });

  const Network made_up = changed(products(kDynamic), [](ir::Module& m) {
    m.graph[m.graph.nodes[0].outputs[0]].info.shape[0] = 1;
  });
  expect_within(error_of([&] { run(made_up, {ramp({2, 6, 6, 16})}); }), "is declared as");
}

TEST_F(Compiled, ChecksTheIndicesInPackedWeights) {
  const cpu::MatrixKernel kernel{.activations = cpu::ActivationFormat::UInt8,
                                 .weights = cpu::WeightFormat::Int8,
                                 .interleaving = {4, 4},
                                 .lanes = 8,
                                 .rows = {0, 4}};
  const auto error = [&](const std::vector<int32_t>& starts, const std::vector<int32_t>& word) {
    PackedWeights packed;
    for (const auto& part : {starts, word, std::vector<int32_t>(8)}) {
      packed.parts.push_back(buffer_of(part));
    }
    return error_of([&] { std::ignore = cpu::SurplusWeights({kernel, 16, 2, 8}, packed, 0); });
  };
  EXPECT_EQ(error({0, 0, 1}, {1, 4}), "no error");
  expect_within(error({0, 0, 1}, {2, 4}), "outside their layer");
  expect_within(error({0, 0, 1}, {1, 8}), "outside their layer");
  expect_within(error({0, 5, 1}, {1, 4}), "outside their layer");
  expect_within(error({0, 0, 2}, {1, 4}), "no part 1");
}

TEST_F(Compiled, SurvivesChangesThatTheChecksumsHide) {
  options_.limits = {.total_bytes = 1 << 24, .loop_trips = 999, .operations = 1 << 24};
  const Bytes original = saved(every_operator());
  const Tensor input = ramp({1, 4, 4, 4});
  std::mt19937 random(1);
  int refused = 0;
  constexpr int kTrials = 200;
  for (int trial = 0; trial < kTrials; ++trial) {
    Bytes file = original;
    for (int i = 0; i < 4; ++i) file[random() % file.size()] ^= std::byte{1} << random() % 8;
    compiled::repair_checksums(file);
    refused += error_of([&] {
                 Session session = Model::load(file, options_).session();
                 run(session, {input});
               }) != "no error";
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kTrials);
}

TEST_F(Compiled, LeavesTheOldFileIfKilledWhileWriting) {
  const Bytes old = saved(products());
  const auto write_past_limit = [&] {
    const rlimit no_core{0, 0};
    const rlimit small{4096, 4096};
    setrlimit(RLIMIT_CORE, &no_core);
    setrlimit(RLIMIT_FSIZE, &small);
    std::signal(SIGXFSZ, SIG_DFL);
    products(2).save(path_, options_);
  };
  EXPECT_EXIT(write_past_limit(), ::testing::KilledBySignal(SIGXFSZ), "");
  EXPECT_TRUE(stored() == old);
}

}  // namespace
}  // namespace dunnock::testing
