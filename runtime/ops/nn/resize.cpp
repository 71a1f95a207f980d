// Resize and Upsample. Every mode is separable, so a tensor is resized along one axis at a time: a table says
// which slices of the input make up each slice of the output, and one sweep applies it. Nearest
// only copies, so one sweep applies the tables of all axes.
#include <cmath>

#include "kernels/quad.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/nn/resize_geometry.hpp"
#include "ops/shared/interpolation.hpp"
#include "ops/shared/layout.hpp"
#include "ops/shared/pacer.hpp"

#include CC_DOMAIN(ops_resize)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_resize);
namespace {

constexpr float kDefaultCubicA = -0.75F;

enum class Mode : uint8_t { nearest, linear, cubic };
// `legacy` is for opsets before 11: it rounds down when enlarging and up when shrinking.
enum class Rounding : uint8_t { half_down, half_up, down, up, legacy };

// Output slice i is made from the `width` input slices listed at `sources + i * width`. A slice is `inner`
// elements.
struct Table {
  int64_t* sources;
  void* weights;
  int64_t width;
  int64_t inner;
};

// Writes the output slices [begin, end) of one block.
using Sweep = void (*)(const Table& table, const char* x, char* y, int64_t begin, int64_t end);

struct Resize {
  Status (*resample)(const Resize& resize, Call& call, const ResizeGeometry& geometry);
  Sweep sweep;
  double (*weight)(double distance, double a);
  // Null unless the transform crops.
  void (*extrapolate)(const Resize& resize, Tensor& y, const ResizeGeometry& geometry);

  Ints axes;
  size_t scales_input;
  float cubic_a;
  float extrapolation_value;
  Mode mode;
  Transform transform;
  Rounding rounding;
  AspectPolicy policy;
  bool antialias;
  bool exclude_outside;

  Status operator()(Call& call) const;
};

Status tabulate_nearest(const Resize& resize, Call& call, const ResizedAxis& axis, int64_t*& sources) {
  TRY(call.scratch(axis.to, sources));
  Rounding rounding = resize.rounding;
  if (rounding == Rounding::legacy) rounding = axis.scale() < 1 ? Rounding::up : Rounding::down;
  Pacer pacer(call.workers());
  for (int64_t index = 0; index < axis.to && !pacer.stop(); ++index) {
    const double at = ResizeGeometry::snap(axis.source(resize.transform, index) + 0.5) - 0.5;
    const double nearest = rounding == Rounding::half_down ? std::ceil(at - 0.5)
                           : rounding == Rounding::half_up ? std::floor(at + 0.5)
                           : rounding == Rounding::down    ? std::floor(at)
                                                           : std::ceil(at);
    sources[index] = clamp(from_real<int64_t>(nearest), 0, axis.from - 1);
  }
  return {};
}

[[maybe_unused]] Status resample_nearest(const Resize& resize, Call& call, const ResizeGeometry& geometry) {
  const Tensor& x = call.in(0);
  Tensor& y = call.out();
  // A row runs along the last axis that changes.
  int last = -1;
  int64_t* sources[kMaxRank] = {};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!geometry[axis].unchanged())
      TRY(tabulate_nearest(resize, call, geometry[last = axis], sources[axis]));
  }
  TRY(call.workers().check());
  if (last < 0) {
    copy_bytes(y.data(), x.data(), x.bytes());
    return {};
  }
  const size_t size = size_of(x.type());
  const Shape rows = y.shape().slice(0, last);
  const Shape strides = x.shape().strides();
  const int64_t length = y.shape().count(last);
  call.workers().run_ranges(rows.count(), 4 * kElementGrain / length, [&](int64_t begin, int64_t end) {
    Shape position = position_of(begin, rows);
    char* to = y.data() + begin * length * size;
    for (int64_t previous = -1; begin < end; ++begin, to += length * size, advance(position, rows)) {
      int64_t offset = 0;
      for (int axis = 0; axis < last; ++axis)
        offset += (sources[axis] != nullptr ? sources[axis][position[axis]] : position[axis]) * strides[axis];
      if (offset == previous) {
        copy_bytes(to, to - length * size, length * size);
      } else {
        pick_slices(x.data() + offset * size, strides[last] * size, Ints(sources[last], y.dim(last)), to);
      }
      previous = offset;
    }
  });
  return {};
}

Status tabulate_filter(const Resize& resize, Call& call, const ResizedAxis& axis, DType type, Table& table) {
  // Antialiasing widens the filter by as much as the axis shrinks.
  const double squeeze = resize.antialias ? min(axis.scale(), 1) : 1;
  const auto radius = static_cast<int64_t>(std::ceil((resize.mode == Mode::cubic ? 2 : 1) / squeeze));
  table.width = 2 * radius;
  TRY(call.scratch(axis.to * table.width, table.sources));
  char* bytes = nullptr;
  TRY(call.scratch(axis.to * table.width * static_cast<int64_t>(size_of(type)), bytes));
  table.weights = bytes;
  Tensor weights(type, {axis.to, table.width}, bytes);

  Pacer pacer(call.workers());
  for (int64_t index = 0; index < axis.to && !pacer.stop(table.width); ++index) {
    double at = axis.source(resize.transform, index);
    if (resize.transform == Transform::crop && axis.outside(at)) at = 0;
    const int64_t first = static_cast<int64_t>(std::floor(at)) - radius + 1;
    const auto weight_of = [&](int64_t source) {
      if (resize.exclude_outside && (source < 0 || source >= axis.from)) return 0.0;
      return resize.weight((static_cast<double>(source) - at) * squeeze, resize.cubic_a);
    };
    double total = 0;
    for (int64_t tap = 0; tap < table.width; ++tap) total += weight_of(first + tap);
    if (total == 0 || !(resize.antialias || resize.exclude_outside)) total = 1;
    for (int64_t tap = 0; tap < table.width; ++tap) {
      table.sources[index * table.width + tap] = clamp(first + tap, 0, axis.from - 1);
      set_real(weights, index * table.width + tap, weight_of(first + tap) / total);
    }
  }
  return {};
}

template <class T>
void blend_slices(const Table& table, const char* input, char* output, int64_t begin, int64_t end) {
  const auto* x = reinterpret_cast<const T*>(input);
  const int64_t width = table.width;
  const int64_t inner = table.inner;
  const int64_t* sources = table.sources + begin * width;
  const T* weights = static_cast<const T*>(table.weights) + begin * width;
  T* y = reinterpret_cast<T*>(output) + begin * inner;
  if (width == 2 && inner == 1) {
    for (int64_t i = 0; i < end - begin; ++i)
      y[i] = weights[2 * i] * x[sources[2 * i]] + weights[2 * i + 1] * x[sources[2 * i + 1]];
    return;
  }
  for (int64_t slice = begin; slice < end; ++slice, sources += width, weights += width, y += inner) {
    // The width is always even, so taps are taken two at a time.
    for (int64_t tap = 0; tap < width; tap += 2) {
      const T* a = x + sources[tap] * inner;
      const T* b = x + sources[tap + 1] * inner;
      const T a_weight = weights[tap];
      const T b_weight = weights[tap + 1];
      int64_t i = 0;
      if constexpr (std::is_same_v<T, float>) {
        for (; i + kQuadLanes <= inner; i += kQuadLanes) {
          const Quad pair = a_weight * load_quad(a + i) + b_weight * load_quad(b + i);
          store_quad(y + i, tap == 0 ? pair : pair + load_quad(y + i));
        }
      }
      for (; i < inner; ++i) {
        const T pair = a_weight * a[i] + b_weight * b[i];
        y[i] = tap == 0 ? pair : pair + y[i];
      }
    }
  }
}

// Axes that shrink go first, so that no intermediate result is larger than both the input and the output. The
// sweep along the last axis is the slowest, and is done when the tensor is smallest.
Shape sweep_order(const ResizeGeometry& geometry, int rank) {
  Shape order;
  int shrinking = 0;
  for (int axis = 0; axis < rank; ++axis) {
    if (geometry[axis].unchanged()) continue;
    order.insert(shrinking, axis);
    if (geometry[axis].to < geometry[axis].from) ++shrinking;
  }
  return order;
}

// `y` is allocated and not empty.
Status resize_axes(const Resize& resize, Call& call, const ResizeGeometry& geometry, Tensor x, Tensor& y) {
  const Shape order = sweep_order(geometry, x.rank());
  if (order.rank() == 0) copy_bytes(y.data(), x.data(), x.bytes());
  for (const int64_t& step : order) {
    const int axis = static_cast<int>(step);
    const ResizedAxis& along = geometry[axis];
    Shape shape = x.shape();
    shape[axis] = along.to;
    Tensor next = y;
    if (&step + 1 != order.end()) TRY(next.allocate(call.run().memory, x.type(), shape));

    Table table{nullptr, nullptr, 1, shape.count(axis + 1)};
    TRY(tabulate_filter(resize, call, along, x.type(), table));
    const size_t slice = table.inner * size_of(x.type());
    call.workers().run_ranges(shape.count(0, axis + 1), kElementGrain / table.inner / table.width + 1,
                              [&](int64_t begin, int64_t end) {
                                for (int64_t block = begin / along.to; block * along.to < end; ++block) {
                                  const int64_t first = block * along.to;
                                  resize.sweep(table, x.data() + block * along.from * slice,
                                               next.data() + first * slice, max(begin - first, 0),
                                               min(end - first, along.to));
                                }
                              });
    x = next;
  }
  return {};
}

[[maybe_unused]] Status resample_directly(const Resize& resize, Call& call, const ResizeGeometry& geometry) {
  return resize_axes(resize, call, geometry, call.in(0), call.out());
}

// Integers are interpolated as f64 and rounded once.
template <class T>
Status resample_integers(const Resize& resize, Call& call, const ResizeGeometry& geometry) {
  Tensor x;
  Tensor y;
  TRY(x.allocate(call.run().memory, DType::f64, call.in(0).shape()));
  TRY(y.allocate(call.run().memory, DType::f64, call.out().shape()));
  const T* input = call.in(0).data<T>();
  for (int64_t i = 0, count = x.count(); i < count; ++i) x.data<double>()[i] = static_cast<double>(input[i]);
  TRY(resize_axes(resize, call, geometry, x, y));
  T* output = call.out().data<T>();
  for (int64_t i = 0, count = y.count(); i < count; ++i)
    output[i] = from_real<T>(std::rint(y.data<double>()[i]));
  return {};
}

// Stores `value` in `element` as `type`. For a type that is not in the list, `element` keeps its zeros.
template <class... Ts>
void encode(Types<Ts...> /*types*/, DType type, double value, void* element) {
  const auto store = [&]<class T>(T typed) { copy_bytes(element, &typed, sizeof(typed)); };
  ((type == dtype_of<Ts> ? store(from_real<Ts>(std::is_integral_v<Ts> ? std::rint(value) : value)) : void()),
   ...);
}

void fill_outside(const Resize& resize, Tensor& y, const ResizeGeometry& geometry) {
  double element[2] = {};
  const DType part = y.type() == DType::c64 ? DType::f32 : y.type() == DType::c128 ? DType::f64 : y.type();
  encode(kNumbers + Types<bool>{}, part, resize.extrapolation_value, element);
  const size_t size = size_of(y.type());
  for (int axis = 0; axis < y.rank(); ++axis) {
    const ResizedAxis& along = geometry[axis];
    const int64_t inner = y.shape().count(axis + 1);
    const int64_t slices = y.shape().count(0, axis + 1);
    for (int64_t index = 0; index < along.to && !along.unchanged(); ++index) {
      if (!along.outside(along.source(Transform::crop, index))) continue;
      for (int64_t slice = index; slice < slices; slice += along.to)
        fill(y.data() + slice * inner * size, inner, element, size);
    }
  }
}

Status Resize::operator()(Call& call) const {
  const Tensor& x = call.in(0);
  const Tensor& scales = call.in(scales_input);
  const Ints sizes = call.in(3).ints();
  ResizeGeometry geometry(x.shape());
  TRY(geometry.choose_axes(axes, Layout(call)));
  REQUIRE(scales.count() == 0 || sizes.empty(), "it cannot have both scales and sizes");
  TRY(sizes.empty() ? geometry.set_scales(scales) : geometry.set_sizes(sizes, policy));
  if (extrapolate != nullptr) TRY(geometry.set_region(call.in(1)));

  TRY(call.allocate(0, geometry.output()));
  if (call.out().count() == 0) return {};
  TRY(resample(*this, call, geometry));
  if (extrapolate != nullptr) extrapolate(*this, call.out(), geometry);
  return {};
}

// Nearest only moves elements, so it has one gate for all types.
template <class Operator>
Status bind_resize(Operator& op, Resize resize) {
  if (resize.mode == Mode::nearest) {
    using Nearest = typename Operator::template Gate<"nearest">;
    if constexpr (Nearest::kept) {
      op.template pass<Nearest>();
      resize.resample = resample_nearest;
      return op.bind(resize);
    } else {
      return op.refuse(Code::not_in_package, "nearest");
    }
  }
  return op.dispatch(kNumbers, [&]<class T>() {
    if (resize.mode == Mode::linear)
      resize.weight = [](double distance, double /*a*/) { return linear_weight(distance); };
    resize.sweep = blend_slices<std::conditional_t<std::is_integral_v<T>, double, T>>;
    if constexpr (std::is_integral_v<T>) {
      resize.resample = resample_integers<T>;
    } else {
      resize.resample = resample_directly;
    }
    return op.bind(resize);
  });
}

// Upsample, and Resize in opset 10.
Status read_legacy(Setup& op, Resize& resize) {
  REQUIRE(op.input_count() == 2 && op.type(1) == DType::f32, "it needs scales of type f32, and nothing else");
  resize.scales_input = 1;
  resize.transform = Transform::asymmetric;
  resize.rounding = Rounding::legacy;
  resize.cubic_a = kDefaultCubicA;
  return op.get_choice("mode", op.opset() < 7 ? "nearest|bilinear" : "nearest|linear|cubic", resize.mode);
}

Status read_attributes(Setup& op, Resize& resize) {
  TRY(require_real(op, 1));
  resize.scales_input = 2;
  resize.axes = op.node().get_ints("axes");
  resize.cubic_a = op.node().get_float("cubic_coeff_a", kDefaultCubicA);
  resize.extrapolation_value = op.node().get_float("extrapolation_value", 0);
  resize.antialias = op.flag("antialias");
  resize.exclude_outside = op.flag("exclude_outside");
  TRY(op.get_choice("mode", "nearest|linear|cubic", resize.mode));
  // onnxruntime reads nearest_mode only in nearest mode, and takes an empty string to mean the rule of opset
  // 10.
  resize.rounding = Rounding::legacy;
  if (!same(op.node().get_string("nearest_mode", "absent"), "") && resize.mode == Mode::nearest) {
    TRY(op.get_choice("nearest_mode", "round_prefer_floor|round_prefer_ceil|floor|ceil", resize.rounding));
  }
  TRY(op.get_choice("keep_aspect_ratio_policy", "stretch|not_larger|not_smaller", resize.policy));
  return op.get_choice("coordinate_transformation_mode",
                       "half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
                       "tf_half_pixel_for_nn|tf_crop_and_resize",
                       resize.transform);
}

}  // namespace

WHITTLE_OPERATOR(onnx, Resize, 10, "~T|Ufl:T", kTakesChannelsLast) {
  Resize resize{};
  TRY(op.opset() < 11 ? read_legacy(op, resize) : read_attributes(op, resize));
  // The function goes on after a refusal, so that the error lists everything that the node lacks.
  if (resize.mode == Mode::cubic) {
    resize.weight = CC_OPTIONAL(ops_resize, "Resize<cubic>") ? cubic_weight : nullptr;
    if (resize.weight == nullptr) TRY(op.refuse(Code::not_in_package, "cubic"));
  }
  if (resize.transform == Transform::crop) {
    resize.extrapolate = CC_OPTIONAL(ops_resize, "Resize<crop>") ? fill_outside : nullptr;
    if (resize.extrapolate == nullptr) TRY(op.refuse(Code::not_in_package, "crop"));
  }
  return bind_resize(op, resize);
}

WHITTLE_OPERATOR(onnx, Upsample, 1, "~T|f:T", kTakesChannelsLast) {
  if (op.opset() < 7) {
    const float scales[] = {1, 1, op.node().get_float("height_scale", 0),
                            op.node().get_float("width_scale", 0)};
    op.node().set_input(op.region(), 1, op.make_constant(Tensor(DType::f32, {4}, scales)));
  }
  op.attribute_to_input("scales", 1);
  Resize resize{};
  TRY(read_legacy(op, resize));
  if (resize.mode == Mode::cubic) {
    resize.weight = CC_OPTIONAL(ops_resize, "Upsample<cubic>") ? cubic_weight : nullptr;
    if (resize.weight == nullptr) TRY(op.refuse(Code::not_in_package, "cubic"));
  }
  return bind_resize(op, resize);
}

}  // namespace whittle
