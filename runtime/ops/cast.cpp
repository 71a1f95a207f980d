// Conversions between element types. Each pair has a gate, and shares its rows with other pairs.
#include <cstdio>

#include "kernels/convert.hpp"
#include "kernels/number_text.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"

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

// Pairs that models convert in bulk, which get a row of their own.
constexpr bool is_hot(DType a, DType b) {
  const DType other = a == DType::f32 ? b : a;
  return (a == DType::f32 || b == DType::f32) &&
         (is_half(other) || other == DType::i32 || other == DType::u8 || other == DType::boolean);
}

// With a null `second`, `first` does it all.
[[gnu::noinline]] Status bind_rows(Setup& op, Narrowing narrowing, ConvertRow first, ConvertRow second) {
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
[[gnu::noinline]] Status bind_printing(Setup& op, ConvertRow widen) {
  return op.bind([widen](Call& call) -> Status {
    const Tensor& x = call.in(0);
    TRY(call.allocate(0, x.shape()));
    for (int64_t at = 0; at < x.count(); ++at) {
      Number value = 0;
      widen(x.data() + at * size_of(x.type()), &value, 1, {});
      const NumberText text = print_number(value, x.type() != DType::f64);
      char* chars = nullptr;
      TRY(call.make_string(text.size, call.out().data<StringRef>()[at], chars));
      copy_bytes(chars, text.chars, text.size);
    }
    return {};
  });
}

template <class Number>
[[gnu::noinline]] Status bind_parsing(Setup& op, Narrowing narrowing, ConvertRow narrow) {
  return op.bind([=](Call& call) -> Status {
    TRY(call.allocate(0, call.in(0).shape()));
    Tensor& y = call.out();
    for (int64_t at = 0; at < y.count(); ++at) {
      const String text = call.in(0).data<StringRef>()[at].get();
      Number value = 0;
      REQUIRE(parse_number(text, y.type() == DType::f32, value), "'%.*s' is not a number",
              static_cast<int>(min(text.size, 40)), text.data);
      narrow(&value, y.data() + at * size_of(y.type()), 1, narrowing);
    }
    return {};
  });
}

// Passes the gate `Cast<From,To>` and binds the conversion. False if the gate is not in the package.
template <class From, class To>
WHITTLE_INLINE bool bind_pair(Op<Family, "Cast">& op, Narrowing narrowing, Status& status) {
  constexpr auto kName = cc::join(cc::Text("Cast<"), type_label<dtype_of<From>>(), cc::Text(","),
                                  type_label<dtype_of<To>>(), cc::Text(">"));
  using Gate = cc::Gate<Family, kName>;
  if constexpr (!Gate::kept) {
    return false;
  } else {
    op.pass<Gate>();
    if constexpr (std::is_same_v<From, StringRef>) {
      status = bind_parsing<Wide<To>>(op, narrowing, convert_row<Wide<To>, To>);
    } else if constexpr (std::is_same_v<To, StringRef>) {
      status = bind_printing<Wide<From>>(op, convert_row<From, Wide<From>>);
    } else if constexpr (std::is_same_v<From, Wide<From>> || std::is_same_v<To, Wide<From>> ||
                         is_hot(dtype_of<From>, dtype_of<To>)) {
      status = bind_rows(op, narrowing, convert_row<From, To>, nullptr);
    } else {
      status = bind_rows(op, narrowing, convert_row<From, Wide<From>>, convert_row<Wide<From>, To>);
    }
    return true;
  }
}

template <class From, class... Tos>
bool bind_from(Op<Family, "Cast">& op, DType to, Narrowing narrowing, Status& status) {
  const auto bind_to = [&]<class To>() {
    if constexpr (std::is_same_v<From, To>) {
      return false;
    } else {
      return to == dtype_of<To> && bind_pair<From, To>(op, narrowing, status);
    }
  };
  return (bind_to.template operator()<Tos>() || ...);
}

template <class... Ts>
Status bind_cast(Types<Ts...> /*types*/, Op<Family, "Cast">& op, DType to, Narrowing narrowing) {
  const DType from = op.type();
  Status status;
  if (((from == dtype_of<Ts> && bind_from<Ts, Ts...>(op, to, narrowing, status)) || ...)) return status;
  char pair[2 * sizeof(kDTypeNames[0])];
  std::snprintf(pair, sizeof(pair), "%s,%s", name_of(from), name_of(to));
  const auto is_complex = [](DType type) { return type == DType::c64 || type == DType::c128; };
  return op.refuse(is_complex(from) || is_complex(to) ? Code::not_implemented : Code::not_in_package, pair);
}

}  // namespace

WHITTLE_OPERATOR(Cast, 1, "A:?") {
  DType to = DType::undefined;
  if (op.opset() < 6) {
    TRY(op.get_choice(
        "to", "|FLOAT|UINT8|INT8|UINT16|INT16|INT32|INT64|STRING|BOOL|FLOAT16|DOUBLE|UINT32|UINT64", to));
  }
  TRY(op.get_type("to", to));
  Narrowing narrowing{.saturate = op.flag("saturate", true)};
  TRY(op.get_choice("round_mode", "up|down|nearest", narrowing.rounding));
  op.set_output_type(0, to);
  return to == op.type() ? op.result(0, op.input(0)) : bind_cast(kCastTypes, op, to, narrowing);
}

WHITTLE_OPERATOR(CastLike, 15, "!TU:U") {
  const int64_t saturate = op.node().get_int("saturate", 1);
  const char* round_mode = op.node().get_string("round_mode", "up");
  return op.result(0, op.emit("Cast", {op.input(0)},
                              {{"to", op.type(1)}, {"saturate", saturate}, {"round_mode", round_mode}}));
}

WHITTLE_OPERATOR(BitCast, 26, "A:?") {
  DType to = DType::undefined;
  TRY(op.get_type("to", to));
  const auto width = [](DType type) {
    if (type == DType::f4e2m1) return 4;
    return sub_byte_bits(type) != 0 ? sub_byte_bits(type) : 8 * static_cast<int>(size_of(type));
  };
  REQUIRE(width(to) == width(op.type()) && to != DType::string && op.type() != DType::string,
          "the bits of %s cannot be read as %s", name_of(op.type()), name_of(to));
  op.set_output_type(0, to);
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
