#include "kernels/conv_transposed.hpp"

#include "base/tensor.hpp"
#include "kernels/strided.hpp"

namespace whittle {
namespace {

// Packing copies a block with two axes for each spatial one, and three more.
constexpr int kMostAxes = (kMaxRank - 3) / 2;

// Hands each band the scratch memory of the one before it, since a node's scratch lasts until the node ends.
class ReusedScratch {
 public:
  explicit ReusedScratch(Scratch source) : source_(source) {}

  void rewind() { next_ = 0; }
  Status take(int64_t count, float*& memory) {
    if (next_ == kBlocks) return source_(count, memory);
    Span<float>& block = blocks_[next_++];
    memory = block.begin();
    if (memory != nullptr && static_cast<size_t>(count) <= block.size()) return {};
    TRY(source_(count, memory));
    block = {memory, static_cast<size_t>(count)};
    return {};
  }

 private:
  static constexpr int kBlocks = 48;

  Scratch source_;
  Span<float> blocks_[kBlocks];
  int next_ = 0;
};

}  // namespace

template <class Algorithm>
struct TransposedConv<Algorithm>::Bundle {
  // Each has an entry for each spatial axis.
  Shape first_phase;
  Shape phases;
  Shape taps;
  // They are in the order [group, phase..., filter].
  Filters filters;
  int64_t packed_offset = 0;
};

bool has_phases(const Shape& weights, const Shape& strides) {
  bool suits = weights.count() > 0 && strides.rank() <= kMostAxes;
  for (int axis = 0; axis < strides.rank(); ++axis) suits &= strides[axis] <= weights[axis + 2];
  return suits;
}

template <class Algorithm>
Status TransposedConv<Algorithm>::each_bundle(FunctionRef<Status(const Bundle&)> visit) const {
  int64_t offset = 0;
  // A set bit chooses the axis's first phases, which have one tap more than the others.
  for (int choice = 0; choice < 1 << strides_.rank(); ++choice) {
    Bundle bundle;
    for (int axis = 0; axis < strides_.rank(); ++axis) {
      const bool longer = (choice >> axis & 1) != 0;
      const int64_t spare = weights_[axis + 2] % strides_[axis];
      bundle.first_phase.push(longer ? 0 : spare);
      bundle.phases.push(longer ? spare : strides_[axis] - spare);
      bundle.taps.push(weights_[axis + 2] / strides_[axis] + (longer ? 1 : 0));
    }
    if (bundle.phases.count() == 0) continue;
    bundle.filters = {{groups_ * bundle.phases.count() * weights_[1], weights_[0] / groups_}, groups_};
    bundle.filters.shape.append(bundle.taps);
    bundle.packed_offset = offset;
    offset += algorithm_.packed_size(bundle.filters);
    TRY(visit(bundle));
  }
  return {};
}

template <class Algorithm>
int64_t TransposedConv<Algorithm>::packed_size() const {
  int64_t size = 0;
  each_bundle([&](const Bundle& bundle) {
    size += algorithm_.packed_size(bundle.filters);
    return Status();
  }).discard();
  return size;
}

template <class Algorithm>
Status TransposedConv<Algorithm>::pack(const float* weights, float* packed) const {
  return each_bundle([&](const Bundle& bundle) -> Status {
    const Shape given = weights_.strides();
    const int64_t channels = bundle.filters.group_channels();
    Shape shape = {groups_};
    shape.append(bundle.phases);
    shape.append({weights_[1], channels});
    shape.append(bundle.taps);
    Shape strides = {channels * given[0]};
    strides.append(given.slice(2, given.rank()));
    strides.append({given[1], given[0]});
    // A window's first tap is the phase's last.
    const float* from = weights;
    for (int axis = 0; axis < strides_.rank(); ++axis) {
      strides.push(-strides_[axis] * given[axis + 2]);
      from += (bundle.first_phase[axis] + (bundle.taps[axis] - 1) * strides_[axis]) * given[axis + 2];
    }
    Tensor filters;
    TRY(filters.allocate({}, DType::f32, shape));
    strided_copy(Workers(), sizeof(float), shape, from, strides, filters.data(), shape.strides());
    return algorithm_.pack(bundle.filters, filters.data<float>(), packed + bundle.packed_offset);
  });
}

// Position 0 of `part` is the one whose phases include the output's first element.
template <class Algorithm>
void TransposedConv<Algorithm>::interleave(const Convolution& conv, const Shape& out_strides,
                                           const Bundle& bundle, const Convolution& part) const {
  const int rank = strides_.rank();
  const int64_t filters = weights_[1];
  Shape computed = {conv.batch};
  computed.append(part.window.output);
  computed.append({groups_, bundle.phases.count() * filters});
  const Shape from_strides = computed.strides();
  Shape to_strides = {out_strides[0]};
  for (int axis = 0; axis < rank; ++axis) to_strides.push(strides_[axis] * out_strides[axis + 1]);
  to_strides.append({filters * out_strides.back(), out_strides.back()});
  // Channels that are first lie whole planes apart, and would evict each other. So lines are written instead.
  Shape order;
  for (int axis = 0; axis < computed.rank(); ++axis) order.push(axis);
  if (out_strides.back() != 1) {
    order[rank] = rank + 1;
    order[rank + 1] = rank + 2;
    order[rank + 2] = rank;
  }

  for (int64_t index = 0; index < bundle.phases.count(); ++index) {
    const Shape phase = position_of(index, bundle.phases);
    Shape shape = computed;
    shape[rank + 2] = filters;
    int64_t from = index * filters;
    int64_t to = 0;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t stride = strides_[axis];
      const int64_t at = bundle.first_phase[axis] + phase[axis] - conv.window.pads_before[axis] % stride;
      const int64_t first = at < 0 ? at + stride : at;
      shape[axis + 1] = ceil_div(max(conv.window.input[axis] - first, 0), stride);
      from += at < 0 ? from_strides[axis + 1] : 0;
      to += first * out_strides[axis + 1];
    }
    if (shape.count() == 0) continue;
    strided_copy(conv.workers, sizeof(float), permuted(shape, order), part.out + from,
                 permuted(from_strides, order), conv.out + to, permuted(to_strides, order));
  }
}

template <class Algorithm>
Status TransposedConv<Algorithm>::run_band(const Convolution& conv, const Shape& out_strides) const {
  return each_bundle([&](const Bundle& bundle) -> Status {
    const Shape ones = Shape::filled(strides_.rank(), 1);
    Window window{conv.window.output, bundle.taps, ones, ones, {}, {}, {}};
    for (int axis = 0; axis < window.rank(); ++axis) {
      const int64_t cropped = conv.window.pads_before[axis];
      const int64_t first = cropped / strides_[axis];
      const int64_t end = ceil_div(cropped + conv.window.input[axis], strides_[axis]);
      window.pads_before.push(bundle.taps[axis] - 1 - first);
      window.pads_after.push(end - window.input[axis]);
      window.output.push(end - first);
    }
    Convolution part{bundle.filters,
                     window,
                     conv.batch,
                     conv.input,
                     conv.input_strides,
                     conv.packed + bundle.packed_offset,
                     nullptr,
                     conv.epilogue,
                     conv.workers,
                     conv.scratch};
    const int64_t filters = weights_[1];
    float* bias = nullptr;
    TRY(conv.scratch(bundle.filters.count(), bias));
    for (int64_t at = 0; at < bundle.filters.count(); ++at)
      bias[at] = conv.epilogue.bias[at / (bundle.phases.count() * filters) * filters + at % filters];
    part.epilogue.bias = bias;
    const Shape computed = {conv.batch, window.output.count(), bundle.filters.count()};
    TRY(computed.check());
    TRY(conv.scratch(computed.count(), part.out));
    TRY(algorithm_.run(part));
    interleave(conv, out_strides, bundle, part);
    return {};
  });
}

// A large image goes a band of lines at a time, so that the results are interleaved from the cache.
template <class Algorithm>
Status TransposedConv<Algorithm>::run(const Convolution& conv, const Shape& out_strides) const {
  constexpr int64_t kBandFloats = 65536;
  // Enough to be worth reading the weights for.
  constexpr int64_t kLeastPixels = 384;
  const Window& whole = conv.window;
  const int64_t stride = strides_[0];
  const int64_t fitting = kBandFloats / (whole.input.count(1) * groups_ * weights_[1] * stride);
  const int64_t positions =
      conv.workers.count() * max(fitting, ceil_div(kLeastPixels, max(whole.output.count(1), 1)));
  if (whole.output[0] < 2 * positions) return run_band(conv, out_strides);

  ReusedScratch reused(conv.scratch);
  const auto scratch = [&](int64_t count, float*& memory) { return reused.take(count, memory); };
  const int64_t lines = positions * stride;
  for (int64_t image = 0; image < conv.batch; ++image) {
    for (int64_t line = 0; line < whole.input[0] && !conv.workers.stopping(); line += lines) {
      Window window = whole;
      window.input[0] = min(lines, whole.input[0] - line);
      const int64_t start = whole.pads_before[0] + line;
      const int64_t first = clamp(start / stride + 1 - ceil_div(weights_[2], stride), 0, whole.output[0] - 1);
      window.output[0] = clamp(ceil_div(start + window.input[0], stride), first + 1, whole.output[0]) - first;
      window.pads_before[0] = start - first * stride;
      reused.rewind();
      TRY(run_band(
          {conv.filters, window, 1,
           conv.input + image * conv.input_strides[0] + first * conv.input_strides[1], conv.input_strides,
           conv.packed, conv.out + image * out_strides[0] + line * out_strides[1], conv.epilogue,
           conv.workers, scratch},
          out_strides));
    }
  }
  return {};
}

template class TransposedConv<GeneralConv>;
template class TransposedConv<RepeatingConv>;

}  // namespace whittle
