#include "inputs/generate.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "inputs/random.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "values/element_type.hpp"
#include "values/maps.hpp"

namespace tools {
namespace {

constexpr size_t kSequenceItems = 3;
constexpr size_t kMostElements = size_t{1} << 30;
constexpr size_t kMostKeys = 24;
constexpr size_t kWordsInText = 12;
constexpr double kSampleRate = 16000;

// Normalized data, fractions, pixels, values just above 1, faint signals, large values of either sign, and
// negative ones.
constexpr std::array<Range, kInputVariations> kFloatRanges = {
    {{-1, 1}, {0, 1}, {0, 255}, {1, 4}, {-0.01, 0.01}, {-10000, 10000}, {-4, 0}}};

// One more than the type's largest value, or than any that we want.
double ceiling_of(const ElementType& type) {
  return std::ldexp(1.0, std::min(type.family == Family::kSigned ? type.bits - 1 : type.bits, 31));
}

// Whether the number is surely within the range of a type of 32 bits or more.
bool fits(const ElementType& type, double number) {
  if (type.bits < 32 || (type.family == Family::kUnsigned && number < 0)) return false;
  return std::abs(number) < (type.is_integer() ? std::ldexp(1.0, type.bits - 2) : 1e30);
}

double data_element(const ElementType& type, const Range& range, Random& random) {
  if (type.family == Family::kBool) return random.whole(0, 2);
  if (!type.is_integer()) {
    const Range used = type.bits > 8 ? range : kFloatRanges[0];  // the narrowest floats end at 6
    return random.real(used.low, used.high);
  }
  // Narrow integers are pixels or quantized numbers. Wide ones are often counts, sizes or divisors.
  if (type.bits > 8) return random.whole(1, 10);
  return random.whole(type.family == Family::kSigned ? -ceiling_of(type) : 0, ceiling_of(type));
}

class Generator {
 public:
  Generator(const Port& port, const Usage& usage, int64_t sequence_length, size_t variation)
      : type_(element_type(port.type)),
        usage_(usage),
        sequence_length_(sequence_length),
        range_(kFloatRanges.at(variation)),
        random_(port.name + std::string(variation, '+')) {}

  Tensor tensor(const Shape& shape) {
    Tensor tensor{type_.type, shape};
    const size_t count = element_count(shape);
    const size_t row = shape.empty() ? 1 : static_cast<size_t>(shape.back());
    for (size_t i = 0; i < count; ++i) {
      const Column& known = column(shape.size() < 2 ? 0 : i % row);
      if (type_.family == Family::kString) {
        tensor.strings.push_back(text(known));
        continue;
      }
      const std::optional<double> typical = typical_number(known);
      append_number(tensor, typical ? *typical : element(i % row, row));
      if (type_.family == Family::kComplex) append_number(tensor, element(i % row, row));
    }
    return tensor;
  }

  // Some of the keys that the model knows, or else small numbers. Text values are numbers too, for CastMap.
  Value map(const Port& port) {
    const Column& known = column(0);
    std::set<std::string> words;
    std::set<double> numbers;
    for (size_t i = 0; i < kMostKeys; ++i) {
      if (port.key_type == WHITTLE_STRING) {
        words.insert(text(known));
      } else {
        numbers.insert(known.numbers.empty() ? random_.whole(0, kMostKeys) : one_of(known.numbers));
      }
    }
    Tensor keys{port.key_type, {}, "", {words.begin(), words.end()}};
    for (const double number : numbers) {
      if (fits(element_type(port.key_type), number)) append_number(keys, number);
    }
    keys.shape = {static_cast<int64_t>(words.empty() ? number_count(keys) : words.size())};
    Tensor values{type_.type, keys.shape};
    if (port.sequence) values.shape.insert(values.shape.begin(), kSequenceItems);
    for (size_t i = 0; i < element_count(values.shape); ++i) {
      if (type_.family == Family::kString) {
        values.strings.push_back(fmt::format("{}", random_.whole(0, 100)));
      } else {
        append_number(values, data_element(type_, range_, random_));
      }
    }
    return map_value(port.name, std::move(keys), std::move(values));
  }

 private:
  template <typename T>
  const T& one_of(const std::vector<T>& items) {
    return items[static_cast<size_t>(random_.whole(0, static_cast<double>(items.size())))];
  }

  [[nodiscard]] const Column& column(size_t index) const {
    static const Column kUnknown;
    const auto found = usage_.table.columns.find(static_cast<int64_t>(index));
    return found == usage_.table.columns.end() ? kUnknown : found->second;
  }

  std::optional<double> typical_number(const Column& known) {
    if (known.numbers.empty() && !known.range) return std::nullopt;
    // A margin puts some numbers beyond the outermost thresholds.
    const Range range = known.range.value_or(Range{0, 0});
    const double margin =
        range.low < range.high ? (range.high - range.low) / 8 : 0.5 + std::abs(range.low / 8);
    const double number =
        known.numbers.empty() ? random_.real(range.low - margin, range.high + margin) : one_of(known.numbers);
    const double rounded = type_.is_integer() ? std::round(number) : number;
    return fits(type_, rounded) ? std::optional(rounded) : std::nullopt;
  }

  std::string text(const Column& known) {
    if (known.words.empty()) return word();
    std::string text = one_of(known.words);
    for (size_t i = 1; known.is_text && i < kWordsInText; ++i)
      text += " " + (i % 4 == 0 ? word() : one_of(known.words));
    return text;
  }

  std::string word() {
    static constexpr std::array<const char*, 8> kWords = {"the",  "Quick", "brown fox", "7",
                                                          "über", "and",   "a",         "2.5"};
    return kWords.at(static_cast<size_t>(random_.whole(0, kWords.size())));
  }

  double element(size_t column, size_t row) {
    switch (usage_.role) {
      case Role::kMask: return !usage_.may_pad || column < row - (row / 4) ? 1 : 0;
      case Role::kIndex: return random_.whole(0, table_size(2));
      case Role::kPosition: return std::fmod(static_cast<double>(column), table_size(ceiling_of(type_)));
      case Role::kLength: return static_cast<double>(sequence_length_);
      case Role::kSampleRate: return kSampleRate;
      case Role::kPositiveData: return type_.is_integer() ? random_.whole(1, 10) : random_.real(0.1, 1);
      case Role::kData: break;
    }
    return data_element(type_, range_, random_);
  }

  [[nodiscard]] double table_size(double if_unknown) const {
    return usage_.table_size ? std::min(static_cast<double>(*usage_.table_size), ceiling_of(type_))
                             : if_unknown;
  }

  const ElementType& type_;
  const Usage& usage_;
  int64_t sequence_length_;
  Range range_;
  Random random_;
};

// The longest unknown dimension of any input. Where there is none, only 1 is sure to be a valid length.
int64_t sequence_length(const Model& model, const InputShapes& shapes) {
  int64_t length = 1;
  for (size_t input = 0; input < shapes.size(); ++input) {
    const auto& dims = model.inputs[input].dims;
    for (size_t axis = 0; dims && axis < dims->size(); ++axis) {
      if ((*dims)[axis].size == kUnknownSize) length = std::max(length, shapes[input][axis]);
    }
  }
  return length;
}

}  // namespace

Values generate_inputs(const Model& model, const std::vector<Usage>& usages, const InputShapes& shapes,
                       size_t variation) {
  const int64_t length = sequence_length(model, shapes);
  Values values;
  for (size_t input = 0; input < model.inputs.size(); ++input) {
    const Port& port = model.inputs[input];
    if (port.type == WHITTLE_UNDEFINED) {
      fail("cannot generate the input '{}': it is no tensor, map or sequence of a known type",
           printable(port.name));
    }
    if (element_count(shapes[input]) > kMostElements) {
      fail("cannot generate the input '{}': its shape {} has over {} elements", printable(port.name),
           shape_text(shapes[input]), with_commas(kMostElements));
    }
    Generator generator(port, usages[input], length, variation);
    if (port.key_type != WHITTLE_UNDEFINED) {
      values.push_back(generator.map(port));
      continue;
    }
    Value value{port.name, port.sequence ? ValueKind::kSequence : ValueKind::kTensor, port.type};
    for (size_t item = 0; item < (port.sequence ? kSequenceItems : 1); ++item) {
      value.tensors.push_back(generator.tensor(shapes[input]));
    }
    values.push_back(std::move(value));
  }
  return values;
}

}  // namespace tools
