// Conversions between element types. Each pair of types has a gate, and shares its row functions with other
// pairs.
#include <cstdio>

#include "kernels/convert.hpp"
#include "kernels/number_text.hpp"
#include "kernels/simd/casts.hpp"
#include "kernels/simd/rows.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/elementwise.hpp"
#include "ops/shared/pacer.hpp"

#include CC_DOMAIN(ops_cast)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_cast);
namespace {

template <DType... Narrow>
using BitsTypes = Types<Bits<Narrow>...>;
constexpr auto kCastTypes =
    kNumbers + Types<bool, StringRef>{} +
    BitsTypes<DType::f16, DType::bf16, DType::f8e4m3fn, DType::f8e4m3fnuz, DType::f8e5m2, DType::f8e5m2fnuz,
              DType::f8e8m0, DType::f4e2m1, DType::u4, DType::i4, DType::u2, DType::i2>{};

// Whether models convert this pair in bulk, so that it gets a direct row function.
constexpr bool is_hot(DType a, DType b) {
  const DType other = a == DType::f32 ? b : a;
  return (a == DType::f32 || b == DType::f32) &&
         (is_half(other) || other == DType::i32 || other == DType::u8 || other == DType::boolean);
}

constexpr bool is_vectorized(DType from, DType to) {
  return (is_hot(from, to) && from != DType::bf16 && to != DType::bf16) ||
         (from == DType::i64 && to == DType::f32);
}

// The type that a conversion goes through, which is `to` if it takes only one step.
constexpr DType middle_of(DType from, DType to) {
  if (from == DType::string) return wide_type(to);
  return to != DType::string && (from == wide_type(from) || is_hot(from, to)) ? to : wide_type(from);
}

struct PairSet {
  // For each source type, a bit for each target.
  uint32_t targets[kDTypeCount] = {};

  constexpr bool has(DType from, DType to) const {
    return (targets[static_cast<int>(from)] >> static_cast<int>(to) & 1) != 0;
  }
  [[nodiscard]] consteval bool empty() const {
    uint32_t any = 0;
    for (const uint32_t bits : targets) any |= bits;
    return any == 0;
  }
  constexpr void add(DType from, DType to) { targets[static_cast<int>(from)] |= 1U << static_cast<int>(to); }
};

template <class From, class To>
using PairGate = cc::Gate<Family, cc::join(cc::Text("Cast<"), type_label<dtype_of<From>>(), cc::Text(","),
                                           type_label<dtype_of<To>>(), cc::Text(">"))>;

template <class From, class... Tos>
consteval void add_kept_pairs(PairSet& pairs) {
  ((!std::is_same_v<From, Tos> && PairGate<From, Tos>::kept ? pairs.add(dtype_of<From>, dtype_of<Tos>)
                                                            : void()),
   ...);
}

template <class... Ts>
consteval PairSet kept_pairs(Types<Ts...> /*types*/) {
  PairSet pairs;
  (add_kept_pairs<Ts, Ts...>(pairs), ...);
  return pairs;
}
constexpr PairSet kKeptPairs = kept_pairs(kCastTypes);

// The loader keeps values in f32 where the model has f16 or bf16, so keeping a pair with f16 or bf16 also
// keeps the pair with f32 in its place.
constexpr PairSet kAvailablePairs = [] {
  PairSet pairs = kKeptPairs;
  for (int number = 0; number < kDTypeCount; ++number) {
    const auto other = static_cast<DType>(number);
    if (other == DType::f32) continue;
    if (kKeptPairs.has(DType::f16, other) || kKeptPairs.has(DType::bf16, other)) pairs.add(DType::f32, other);
    if (kKeptPairs.has(other, DType::f16) || kKeptPairs.has(other, DType::bf16)) pairs.add(other, DType::f32);
  }
  return pairs;
}();

// The code that those pairs need.
struct Needs {
  PairSet rows;
  bool printing = false;
  bool parsing = false;
};
constexpr Needs kNeeds = [] {
  Needs needs;
  for (int pair = 0; pair < kDTypeCount * kDTypeCount; ++pair) {
    const auto from = static_cast<DType>(pair / kDTypeCount);
    const auto to = static_cast<DType>(pair % kDTypeCount);
    if (!kAvailablePairs.has(from, to) || is_vectorized(from, to)) continue;
    const DType middle = middle_of(from, to);
    needs.parsing |= from == DType::string;
    needs.printing |= to == DType::string;
    if (from != DType::string) needs.rows.add(from, middle);
    if (to != DType::string && (middle != to || from == DType::string)) needs.rows.add(middle, to);
  }
  return needs;
}();
constexpr PairSet kNeededRows = kNeeds.rows;

// Calls `visit.operator()<From, To>()`, which is instantiated only for the pairs in the set.
template <const PairSet& Pairs, class... Ts, class Visit>
void visit_pair(Types<Ts...> /*types*/, DType from, DType to, const Visit& visit) {
  const auto visit_if = [&]<class From, class To>() {
    if constexpr (Pairs.has(dtype_of<From>, dtype_of<To>)) {
      if (to == dtype_of<To>) visit.template operator()<From, To>();
    }
  };
  const auto visit_from = [&]<class From>() {
    if (from == dtype_of<From>) (visit_if.template operator()<From, Ts>(), ...);
  };
  (visit_from.template operator()<Ts>(), ...);
}

ConvertRow find_row(DType from, DType to) {
  ConvertRow row = nullptr;
  visit_pair<kNeededRows>(kCastTypes, from, to, [&]<class From, class To>() { row = convert_row<From, To>; });
  return row;
}

// For a pair that is_vectorized().
UnaryRow find_simd_row([[maybe_unused]] Isa isa, [[maybe_unused]] DType from, [[maybe_unused]] DType to) {
#define WHITTLE_PAIR(source, target, Kernels, row)                                            \
  if constexpr (kAvailablePairs.has(DType::source, DType::target)) {                          \
    if (from == DType::source && to == DType::target) return WHITTLE_SIMD(isa, Kernels, row); \
  }
  WHITTLE_PAIR(f16, f32, RowKernels, from_f16)
  WHITTLE_PAIR(f32, f16, RowKernels, to_f16)
  WHITTLE_PAIR(i32, f32, CastKernels, from_i32)
  WHITTLE_PAIR(f32, i32, CastKernels, to_i32)
  WHITTLE_PAIR(i64, f32, CastKernels, from_i64)
  WHITTLE_PAIR(u8, f32, CastKernels, from_u8)
  WHITTLE_PAIR(f32, u8, CastKernels, to_u8)
  WHITTLE_PAIR(boolean, f32, CastKernels, from_u8)
  WHITTLE_PAIR(f32, boolean, CastKernels, to_bool)
#undef WHITTLE_PAIR
  return nullptr;
}

// `second` is null if the conversion takes only one step.
Status bind_rows(Setup& op, Narrowing narrowing, ConvertRow first, ConvertRow second) {
  return op.bind([=](Call& call) -> Status {
    const Tensor& x = call.in(0);
    TRY(call.allocate(0, x.shape()));
    Tensor& y = call.out();
    call.workers().run_ranges(x.count(), kElementGrain, [&](int64_t begin, int64_t end) {
      constexpr int64_t kBlock = 256;
      alignas(8) char wide[kBlock * 8];
      for (; begin < end; begin += kBlock) {
        const int64_t count = min(end - begin, kBlock);
        char* to = y.data() + begin * size_of(y.type());
        first(x.data() + begin * size_of(x.type()), second != nullptr ? wide : to, count, narrowing);
        if (second != nullptr) second(wide, to, count, narrowing);
      }
    });
    return {};
  });
}

template <class Number>
Status bind_printing(Setup& op, ConvertRow widen) {
  return op.bind([widen](Call& call) -> Status {
    const Tensor& x = call.in(0);
    TRY(call.allocate(0, x.shape()));
    // Printing a number takes about as long as copying a thousand elements.
    constexpr int64_t kWorkToPrint = 1024;
    Pacer pacer(call.workers());
    for (int64_t at = 0; at < x.count() && !pacer.stop(kWorkToPrint); ++at) {
      Number value = 0;
      widen(x.data() + at * size_of(x.type()), &value, 1, {});
      const NumberText text = print_number(value, x.type() != DType::f64);
      char* chars = nullptr;
      TRY(call.run().make_string(text.size, call.out().data<StringRef>()[at], chars));
      copy_bytes(chars, text.chars, text.size);
    }
    return {};
  });
}

template <class Number>
Status bind_parsing(Setup& op, Narrowing narrowing, ConvertRow narrow) {
  return op.bind([=](Call& call) -> Status {
    TRY(call.allocate(0, call.in(0).shape()));
    Tensor& y = call.out();
    Pacer pacer(call.workers());
    for (int64_t at = 0; at < y.count(); ++at) {
      const String text = call.in(0).data<StringRef>()[at].get();
      if (pacer.stop(static_cast<int64_t>(text.size))) break;
      Number value = 0;
      REQUIRE(parse_number(text, y.type() == DType::f32, value), "'%.*s' is not a number",
              static_cast<int>(min(text.size, 40)), text.data);
      narrow(&value, y.data() + at * size_of(y.type()), 1, narrowing);
    }
    return {};
  });
}

Status read_narrowing(const Setup& op, Narrowing& narrowing) {
  narrowing.saturate = op.flag("saturate", true);
  return op.get_choice("round_mode", "up|down|nearest", narrowing.rounding);
}

Status bind_cast(Op<Family, "Cast">& op, DType to, Narrowing narrowing) {
  const DType from = op.type();
  // A package of Casts that change nothing, which converters often write, then has no kernel at all.
  if (kAvailablePairs.empty() || !kAvailablePairs.has(from, to)) {
    char pair[2 * sizeof(kDTypeNames[0])];
    std::snprintf(pair, sizeof(pair), "%s,%s", name_of(from), name_of(to));
    const auto is_complex = [](DType type) { return type == DType::c64 || type == DType::c128; };
    return op.refuse(is_complex(from) || is_complex(to) ? Code::not_implemented : Code::not_in_package, pair);
  }
#if CC_MODE != CC_MODE_OFF
  visit_pair<kKeptPairs>(kCastTypes, from, to,
                         [&]<class From, class To>() { op.pass<PairGate<From, To>>(); });
#endif
  if (const UnaryRow row = find_simd_row(op.isa(), from, to)) return bind_unary(op, row);
  const DType middle = middle_of(from, to);
  if (kNeeds.parsing && from == DType::string) {
    const auto bind = middle == DType::f64   ? bind_parsing<double>
                      : middle == DType::i64 ? bind_parsing<int64_t>
                                             : bind_parsing<uint64_t>;
    return bind(op, narrowing, find_row(middle, to));
  }
  if (kNeeds.printing && to == DType::string) {
    const auto bind = middle == DType::f64   ? bind_printing<double>
                      : middle == DType::i64 ? bind_printing<int64_t>
                                             : bind_printing<uint64_t>;
    return bind(op, find_row(from, middle));
  }
  // A package whose pairs all have SIMD rows never gets here.
  if constexpr (kNeededRows.empty()) return {};
  return bind_rows(op, narrowing, find_row(from, middle), middle != to ? find_row(middle, to) : nullptr);
}

}  // namespace

WHITTLE_LOWERING(onnx, Cast) {
  DType to = DType::undefined;
  if (op.opset() < 6) {
    TRY(op.get_choice(
        "to", "|FLOAT|UINT8|INT8|UINT16|INT16|INT32|INT64|STRING|BOOL|FLOAT16|DOUBLE|UINT32|UINT64", to));
  }
  TRY(op.get_type("to", to));
  Narrowing narrowing{};
  TRY(read_narrowing(op, narrowing));
  op.set_output_type(0, to);
  return to == op.type() ? op.result(0, op.input(0)) : Status();
}

WHITTLE_OPERATOR(onnx, Cast, 1, "A:?", kKeepsLayout) {
  Narrowing narrowing{};
  TRY(read_narrowing(op, narrowing));
  return bind_cast(op, op.output_type(), narrowing);
}

WHITTLE_COMPOSITE(onnx, CastLike, 15, "TU:U", "Cast") {
  const int64_t saturate = op.node().get_int("saturate", 1);
  const char* round_mode = op.node().get_string("round_mode", "up");
  return op.result(0, op.emit("Cast", {op.input(0)},
                              {{"to", op.type(1)}, {"saturate", saturate}, {"round_mode", round_mode}}));
}

WHITTLE_LOWERING(onnx, BitCast) {
  DType to = DType::undefined;
  TRY(op.get_type("to", to));
  const auto width = [](DType type) {
    if (type == DType::f4e2m1) return 4;
    return sub_byte_bits(type) != 0 ? sub_byte_bits(type) : 8 * static_cast<int>(size_of(type));
  };
  REQUIRE(width(to) == width(op.type()) && to != DType::string && op.type() != DType::string,
          "the bits of %s cannot be read as %s", name_of(op.type()), name_of(to));
  op.set_output_type(0, to);
  return {};
}

WHITTLE_OPERATOR(onnx, BitCast, 26, "A:?") {
  const DType to = op.output_type();
  return op.bind([to](Call& call) -> Status {
    const Tensor& x = call.in(0);
    if (to != DType::boolean) {
      (call.out() = x).reinterpret(to);
      return {};
    }
    // Other operators rely on a bool being 0 or 1.
    TRY(call.allocate(0, x.shape()));
    convert_row<uint8_t, bool>(x.data(), call.out().data(), x.count(), {});
    return {};
  });
}

}  // namespace whittle
