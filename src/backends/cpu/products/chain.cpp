#include "backends/cpu/products/chain.hpp"

#include "backends/cpu/kernels/depthwise.hpp"
#include "backends/cpu/lines.hpp"
#include "backends/cpu/products/blocking.hpp"
#include "backends/cpu/products/dense_bands.hpp"
#include "backends/cpu/products/dynamic.hpp"
#include "core/types.hpp"

namespace dunnock::cpu {
namespace {

// Below this, a band of pixels is too few to fill the matrix tiles: 24 is the least that every
// tallest tile's rows (3, 4, 6 and 8) divide. Where each band fetches the weights from beyond the
// second-level cache, it has 4 times as many, which is empirical.
constexpr int64_t kLeastChainPixels = 24;
// Parts of the channels are whole cache lines of floats: 64 / 4.
constexpr int64_t kChannelUnit = 16;

/// The register tiles need at least a vector of channels, and AVX-512's has 16.
Isa isa_for(int64_t channels, Isa isa) {
  return channels < 16 ? isa.without({Feature::Avx512}) : isa;
}

int64_t input_rows_for(const ops::WindowAxis& height, int64_t rows) {
  return std::min((rows - 1) * height.stride + (height.size - 1) * height.dilation + 1,
                  height.input);
}

/// That of one of the chain's layers. Work is cut into bands of rows, so if every layer has just
/// one row, that is stood on its end.
ops::WindowGeometry geometry_in(const DepthwiseChain& chain, const ir::Node& node,
                                const Specialization& shapes) {
  const auto has_one_row = [&](const auto* layer) {
    return layer == nullptr || is_single(geometry_of(*layer->node, shapes).height);
  };
  const ops::WindowGeometry geometry = geometry_of(node, shapes);
  return has_one_row(chain.head) && has_one_row(chain.depthwise) ? turned(geometry) : geometry;
}

/// Whether a thread's share of the rows is worth the head's rows that it shares with its neighbour.
/// Both compute those, and they may be a sixth of a share, which is empirical.
bool rows_share_well(const DepthwiseChain& chain, const ops::WindowGeometry& geometry,
                     int threads) {
  if (threads == 1 || geometry.batch % threads == 0) return true;
  const ops::WindowAxis& height = geometry.height;
  const int64_t shared = chain.head == nullptr ? 0 : input_rows_for(height, 1) - height.stride;
  return geometry.batch * height.output >= 2 * threads && 6 * shared * threads <= height.input;
}

bool weights_stay_cached(const DepthwiseChain& chain) {
  const auto bytes = [](const DenseLayer* layer) {
    return layer == nullptr ? 0 : layer->weights->panels.size();
  };
  return bytes(chain.head) + bytes(chain.tail) <= band_bytes();
}

class ChainKernel {
 public:
  ChainKernel(const DepthwiseChain& chain, const Specialization& shapes)
      : chain_(chain),
        geometry_(geometry_in(chain, *chain.depthwise->node, shapes)),
        finisher_(chain.tail != nullptr ? chain.depthwise->finisher(chain.tail->weights->operand)
                                        : chain.depthwise->finisher()) {
    const TensorInfo& input = shapes.info(chain.depthwise->input());
    if (chain.head == nullptr && is_quantized(input))
      convert_.emplace(input, ActivationEncoding{}, isa());
    const int64_t part_channels = share_out(shapes.threads());
    choose_band(part_channels);

    const int64_t band_pixels = band_rows_ * geometry_.width.output;
    const int64_t ring_values = ring_rows_ * geometry_.width.input * part_channels;
    ScratchLayout scratch;
    if (chain.head != nullptr || convert_) ring_ = scratch.add(4 * ring_values);
    int64_t steps_bytes = finisher_.scratch_bytes(band_pixels * part_channels);
    if (chain.head != nullptr) {
      head_.emplace(Dense{{*chain.head->weights, geometry_in(chain, *chain.head->node, shapes),
                           ring_rows_, &shapes.info(chain.head->input()), isa()},
                          chain.head->finisher({})});
      head_->scratch = scratch.add(head_->bands.scratch_bytes());
      steps_bytes = std::max(steps_bytes, head_->finisher.scratch_bytes(ring_values));
    }
    if (chain.tail != nullptr) {
      tail_.emplace(Dense{{*chain.tail->weights, geometry_in(chain, *chain.tail->node, shapes),
                           band_rows_, nullptr, isa()},
                          chain.tail->finisher()});
      tail_->scratch = scratch.add(tail_->bands.scratch_bytes());
      band_ = scratch.add(band_pixels * part_channels * finisher_.element_size() + kAlignment);
    }
    if (repeats()) (convert_ ? unrepeated_ : ring_) = scratch.add(4 * ring_values);
    steps_ = scratch.add(steps_bytes);
    thread_bytes_ = scratch.bytes();

    all_scratch_.add(checked_multiply(shapes.threads(), thread_bytes_));
    if (const auto kind = chain.depthwise->weights->dynamic;
        kind != op::DynamicQuantization::None) {
      const auto& [batch, depth, height, width, channels, outputs, groups] = geometry_;
      quantizer_.emplace(DynamicQuantizer::Scheme{kind, StorageType::Float}, batch,
                         height.input * width.input * channels, height.output * width.output,
                         shapes.threads(), all_scratch_, isa());
    }
    convolve_ = kernels<DepthwiseKernels>(isa_for(part_channels, isa())).convolve;
  }

  [[nodiscard]] int64_t scratch_bytes() const { return all_scratch_.bytes(); }

  void operator()(const Arguments& given) const {
    const void* const inputs[] = {
        quantizer_ ? quantizer_->run(given.input<float>(0), given.scratch, given.team)
                   : given.inputs[0],
        given.inputs[1]};
    const Arguments arguments{inputs, given.outputs, given.scratch, given.team};
    blocking_->run(
        arguments.team, arguments.scratch, thread_bytes_,
        [&](const OutputBlock& block, std::byte* scratch) { run(arguments, block, scratch); });
  }

 private:
  struct Dense {
    DenseBands bands;
    Finisher finisher;
    int64_t scratch = 0;
  };

  [[nodiscard]] Isa isa() const { return chain_.depthwise->isa; }
  /// Whether it has a multiplier, so that the ring holds each input channel several times.
  [[nodiscard]] bool repeats() const { return !chain_.depthwise->weights->sources.empty(); }

  /// Cuts the work by rows, or else by channels, and returns the most channels in a part.
  int64_t share_out(int most_threads) {
    const auto& [batch, depth, height, width, inputs, channels, groups] = geometry_;
    const auto dense_cycles = [&](const DenseLayer* layer, int64_t pixels) {
      return layer == nullptr
                 ? 0
                 : static_cast<double>(pixels) * layer->weights->layout.cycles_per_row();
    };
    const int64_t pixels = batch * height.output * width.output;
    // Estimates: the depthwise kernel does 12 multiply-adds a cycle, and a result costs 6 more.
    const double cycles =
        dense_cycles(chain_.head, batch * height.input * width.input) +
        static_cast<double>(pixels * channels * (height.size * width.size + 6)) / 12 +
        dense_cycles(chain_.tail, pixels);
    const int threads = useful_threads(cycles, most_threads);

    const bool by_rows = chain_.tail != nullptr || (weights_stay_cached(chain_) &&
                                                    rows_share_well(chain_, geometry_, threads));
    int64_t parts = 1;
    const int64_t unit =
        chain_.head != nullptr ? chain_.head->weights->layout.panel_columns() : kChannelUnit;
    if (!by_rows) {
      // A part's input and output, taken as equal, fit in cache. But it has about 64 channels or
      // more, which is the widest panel.
      const int64_t image_bytes = 4 * height.input * width.input * channels;
      const int64_t least =
          std::min(divide_up(2 * image_bytes, band_bytes()), divide_up(channels, 64));
      parts = shareable(least, 1, threads);
    }
    const Intervals columns(channels, parts, unit);
    // A tall image is cut finer than the threads need, so that a fast core can take more of it.
    const int64_t finer = threads > 1 && rows_share_well(chain_, geometry_, 4 * threads) ? 2 : 1;
    const bool shared_by_channels = columns.pieces() >= threads;
    const Intervals rows(height.output,
                         shared_by_channels ? 1 : shareable(1, batch, threads) * finer);
    blocking_.emplace(batch, rows, columns, cycles, most_threads);
    band_rows_ = rows.largest();
    return columns.largest();
  }

  /// Narrows a thread's rows to a band whose inputs and outputs fit in cache.
  void choose_band(int64_t channels) {
    const ops::WindowAxis& height = geometry_.height;
    const ops::WindowAxis& width = geometry_.width;
    const int64_t input_row = 4 * width.input * channels;
    const int64_t output_row = finisher_.element_size() * width.output * channels;
    const int64_t fitting =
        (band_bytes() - (input_rows_for(height, 1) - height.stride) * input_row) /
        std::max<int64_t>(height.stride * input_row + output_row, 1);
    const int64_t least_pixels =
        weights_stay_cached(chain_) ? kLeastChainPixels : 4 * kLeastChainPixels;
    const int64_t rows = std::max(fitting, divide_up(least_pixels, width.output));
    band_rows_ = divide_up(band_rows_, divide_up(band_rows_, rows));
    ring_rows_ = std::max<int64_t>(input_rows_for(height, band_rows_), 1);
  }

  /// Puts the depthwise layer's input rows from `first` to `end` in their places in the ring.
  void fill_ring(const Arguments& arguments, const OutputBlock& block, int64_t first, int64_t end,
                 std::byte* scratch) const {
    const auto* input = arguments.input<std::byte>(0);
    const int64_t width = geometry_.width.input;
    while (first < end) {
      const int64_t slot = first % ring_rows_;
      const int64_t rows = std::min(end - first, ring_rows_ - slot);
      std::byte* to = scratch + ring_ + 4 * slot * width * block.columns;
      if (head_) {
        std::byte* own = scratch + head_->scratch;
        const std::byte* left = head_->bands.stage(input, block.image, first, rows, own);
        const OutputRegion region{
            to, nullptr, block.columns, rows * width, block.first_column, block.columns};
        head_->finisher.produce(region, scratch + steps_, [&](const Results& results) {
          head_->bands.multiply(left, region, results, own);
        });
      } else if (repeats()) {
        repeat(input, block, first, rows, to, scratch);
      } else if (convert_) {
        const int64_t channels = geometry_.input_channels;
        const int64_t pixel = (block.image * geometry_.height.input + first) * width;
        (*convert_)(input + pixel * channels + block.first_column, channels, to, block.columns,
                    rows * width, block.columns);
      }
      first += rows;
    }
  }

  void repeat(const std::byte* input, const OutputBlock& block, int64_t first_row, int64_t rows,
              std::byte* to, std::byte* scratch) const {
    const int64_t width = geometry_.width.input;
    const int32_t* sources = &chain_.depthwise->weights->sources[block.first_column];
    int64_t stride = geometry_.input_channels;
    const int64_t start =
        (block.image * geometry_.height.input + first_row) * width * stride + sources[0];
    const std::byte* from = convert_ ? scratch + unrepeated_ : input + 4 * start;
    if (convert_) {
      const int64_t count = sources[block.columns - 1] - sources[0] + 1;
      (*convert_)(input + start, stride, scratch + unrepeated_, count, rows * width, count);
      stride = count;
    }
    kernels<StagingKernels>(isa()).repeat({reinterpret_cast<const float*>(from), stride,
                                           reinterpret_cast<float*>(to), rows * width,
                                           block.columns, sources});
  }

  void run(const Arguments& arguments, const OutputBlock& block, std::byte* scratch) const {
    const DepthwiseWeights& weights = *chain_.depthwise->weights;
    const ops::WindowAxis& height = geometry_.height;
    const ops::WindowAxis& width = geometry_.width;
    const int64_t channels = geometry_.output_channels;
    const bool in_ring = head_ || convert_ || repeats();
    DepthwiseRows work{.height = height,
                       .width = width,
                       .channels = block.columns,
                       .input = in_ring ? reinterpret_cast<const float*>(scratch + ring_)
                                        : arguments.input<float>(0) +
                                              block.image * height.input * width.input * channels +
                                              block.first_column,
                       .ring_rows = in_ring ? ring_rows_ : std::max<int64_t>(height.input, 1),
                       .pixel_stride = in_ring ? block.columns : channels,
                       .weights = weights.taps.as<float>() + block.first_column,
                       .tap_stride = weights.tap_stride,
                       .large_bias = weights.large_bias.empty()
                                         ? nullptr
                                         : &weights.large_bias[block.first_column]};

    int64_t filled = 0;
    const int64_t end_row = block.first_row + block.rows;
    for (work.first_row = block.first_row; work.first_row < end_row;
         work.first_row = work.end_row) {
      work.end_row = std::min(work.first_row + band_rows_, end_row);
      if (in_ring) {
        const int64_t top = work.first_row * height.stride - height.pad_before;
        const int64_t last_top = (work.end_row - 1) * height.stride - height.pad_before;
        const int64_t end =
            std::min(last_top + (height.size - 1) * height.dilation + 1, height.input);
        fill_ring(arguments, block, std::max(top, filled), end, scratch);
        filled = std::max(filled, end);
      }
      const int64_t first_pixel = (block.image * height.output + work.first_row) * width.output;
      const int64_t pixels = (work.end_row - work.first_row) * width.output;
      const OutputRegion region =
          tail_ ? OutputRegion{scratch + band_, nullptr, channels, pixels, 0, channels}
                : finisher_.region(arguments, channels, first_pixel, pixels, block.first_column,
                                   block.columns);
      finisher_.produce(region, scratch + steps_, [&](const Results& results) {
        work.results = results;
        if (quantizer_) quantizer_->describe(arguments.scratch, first_pixel, work.results);
        convolve_(work);
      });
      if (!tail_) continue;
      const int64_t outputs = chain_.tail->weights->outputs();
      const OutputRegion last =
          tail_->finisher.region(arguments, outputs, first_pixel, pixels, 0, outputs);
      tail_->finisher.produce(last, nullptr, [&](const Results& results) {
        std::byte* own = scratch + tail_->scratch;
        const int64_t rows = work.end_row - work.first_row;
        tail_->bands.multiply(tail_->bands.stage(scratch + band_, 0, 0, rows, own), last, results,
                              own);
      });
    }
  }

  DepthwiseChain chain_;
  ops::WindowGeometry geometry_;
  Finisher finisher_;
  std::optional<Dense> head_;
  std::optional<Dense> tail_;
  /// Fills the ring from a quantised input, if there is no head.
  std::optional<ByteConverter> convert_;
  std::optional<DynamicQuantizer> quantizer_;
  void (*convolve_)(const DepthwiseRows&) = nullptr;

  std::optional<Blocking> blocking_;
  int64_t band_rows_ = 0;
  int64_t ring_rows_ = 0;
  // Offsets into a thread's scratch memory.
  int64_t ring_ = 0;
  int64_t unrepeated_ = 0;
  int64_t band_ = 0;
  int64_t steps_ = 0;
  int64_t thread_bytes_ = 0;
  /// The threads' own memory, and then the quantiser's.
  ScratchLayout all_scratch_;
};

}  // namespace

bool should_fuse_tail(const DepthwiseChain& chain, const Specialization& shapes) {
  const ops::WindowGeometry geometry = geometry_in(chain, *chain.depthwise->node, shapes);
  const int64_t pixels = geometry.height.output * geometry.width.output;
  const bool amortised =
      chain.head == nullptr && pixels >= 4 * kLeastChainPixels * shapes.threads();
  return (weights_stay_cached(chain) || amortised) &&
         rows_share_well(chain, geometry, shapes.threads());
}

Kernel chain_kernel(const DepthwiseChain& chain, const Specialization& shapes) {
  const ChainKernel kernel(chain, shapes);
  const std::string algorithm = std::string(chain.head != nullptr ? "dense_" : "") + "depthwise" +
                                (chain.tail != nullptr ? "_dense" : "");
  return {kernel_name(algorithm, shapes.info(chain.depthwise->input()), chain.depthwise->isa),
          kernel, kernel.scratch_bytes()};
}

}  // namespace dunnock::cpu
