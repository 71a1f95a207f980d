#include "inputs/shapes.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "support/error.hpp"
#include "support/text.hpp"
#include "values/element_type.hpp"

namespace tools {
namespace {

struct Guess {
  int64_t side;      // of a picture
  int64_t tokens;    // of a text
  int64_t past;      // tokens in a key-value cache
  int64_t frames;    // of a spectrogram or other sequence of vectors
  int64_t samples;   // of sound
  int64_t rows = 1;  // of a table for a classical model
};

constexpr std::array<Guess, 5> kGuesses = {{
    {224, 24, 5, 100, 16000, 64},  // ImageNet's pictures; a sentence; a second of speech
    {256, 16, 0, 3000,
     512},  // U-Nets halve six times; Whisper takes 3000 frames and voice detectors 512 samples
    {640, 77, 0, 128, 48000},  // YOLO's pictures; CLIP's texts
    {32, 1, 5, 8, 1024},       // CIFAR's pictures; one step of a decoder
    {1, 1, 1, 1, 1},
}};

// Every guess is generated before any is tried, so later guesses are skipped if they have more elements than
// this.
constexpr double kMostInLaterGuess = 1 << 24;

double total_elements(const InputShapes& shapes) {
  double total = 0;
  for (const Shape& shape : shapes)
    total += std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>());
  return total;
}

std::string declared_text(const std::vector<Dimension>& dims) {
  std::vector<std::string> parts;
  for (const Dimension& dim : dims) {
    parts.push_back(dim.size != kUnknownSize ? std::to_string(dim.size) : dim.name.empty() ? "?" : dim.name);
  }
  return printable("[" + join(parts, ",") + "]");
}

bool is_real(const Port& port) {
  return port.type != WHITTLE_UNDEFINED && element_type(port.type).family == Family::kFloat;
}

bool is_cache(const Port& port) { return is_real(port) && mentions(port.name, {"past", "cache"}); }

bool is_batch(const Dimension& dim, size_t axis, size_t rank) {
  if (mentions(dim.name, {"batch"})) return true;
  return axis == 0 && rank > 1 && !mentions(dim.name, {"seq", "len", "time", "step", "frame", "token"});
}

// Chooses the sizes for one guess. A named dimension keeps the first size that it gets, so the passes go from
// the most reliable source to the least.
class Sizer {
 public:
  Sizer(const Model& model, const std::vector<Usage>& usages, const Guess& guess)
      : inputs_(model.inputs), usages_(usages), guess_(guess), shapes_(inputs_.size()) {}

  InputShapes decide(const FixedShapes& fixed) {
    for (size_t input = 0; input < inputs_.size(); ++input) start(input, fixed);
    fill([this](size_t input, size_t axis) { return required_size(input, axis); });
    fill([this](size_t input, size_t axis) {
      return is_derived(input, axis) ? kUnknownSize : likely_size(input, axis);
    });
    fill([this](size_t input, size_t axis) { return derived_size(input, axis); });
    return shapes_;
  }

 private:
  void start(size_t input, const FixedShapes& fixed) {
    const Port& port = inputs_[input];
    Shape& shape = shapes_[input];
    if (const auto given = fixed.find(port.name); given != fixed.end()) {
      shape = given->second;
      if (port.dims) bind_fixed(port.name, *port.dims, shape);
    } else if (port.dims) {
      for (const Dimension& dim : *port.dims) shape.push_back(dim.size);
    } else {
      shape.assign(usages_[input].convolved ? 4 : 2, kUnknownSize);
    }
  }

  void bind_fixed(const std::string& input, const std::vector<Dimension>& dims, const Shape& shape) {
    const auto fits = [](const Dimension& dim, int64_t size) {
      return dim.size == kUnknownSize || dim.size == size;
    };
    if (!std::ranges::equal(dims, shape, fits)) {
      fail("--shape gives '{}' the shape {}, but the model declares {}", printable(input), shape_text(shape),
           declared_text(dims));
    }
    for (size_t axis = 0; axis < dims.size(); ++axis) bind(dims[axis].name, shape[axis]);
  }

  void bind(const std::string& name, int64_t size) {
    if (!name.empty() && name != "?") named_.emplace(name, size);
  }

  template <typename Choose>
  void fill(const Choose& choose) {
    for (size_t input = 0; input < inputs_.size(); ++input) {
      for (size_t axis = 0; axis < shapes_[input].size(); ++axis) {
        int64_t& size = shapes_[input][axis];
        if (size != kUnknownSize) continue;
        const std::string name = dimension(input, axis).name;
        size = named_.contains(name) ? named_.at(name) : choose(input, axis);
        if (size != kUnknownSize) bind(name, size);
      }
    }
  }

  [[nodiscard]] Dimension dimension(size_t input, size_t axis) const {
    const auto& dims = inputs_[input].dims;
    return dims ? dims->at(axis) : Dimension{};
  }

  [[nodiscard]] int64_t required_size(size_t input, size_t axis) const {
    for (const auto& [required_axis, size] : usages_[input].required) {
      const int64_t position = required_axis < 0 ? required_axis + std::ssize(shapes_[input]) : required_axis;
      if (position == static_cast<int64_t>(axis)) return size;
    }
    return kUnknownSize;
  }

  [[nodiscard]] int64_t likely_size(size_t input, size_t axis) const {
    const Port& port = inputs_[input];
    const Usage& usage = usages_[input];
    const Dimension dim = dimension(input, axis);
    const size_t rank = shapes_[input].size();
    if (usage.classical && axis == 0 && rank <= 2) return guess_.rows;
    if (is_batch(dim, axis, rank) || (usage.role == Role::kLength && rank == 1)) return 1;
    if (is_cache(port)) return guess_.past;
    if (rank == 4 && usage.role == Role::kMask && is_attention_mask(input))
      return axis == 1 ? 1 : guess_.tokens;
    if (rank >= 3 && mentions(dim.name, {"height", "width"})) return guess_.side;
    if (rank == 4)
      return axis == 1 && (!has_channels_last(input) || mentions(dim.name, {"chan"})) ? 3 : guess_.side;
    if (rank > 4) return axis == 1 ? 3 : std::min<int64_t>(guess_.side, 32);
    if (!is_real(port) || usage.role == Role::kMask) {
      return usage.role == Role::kPosition ? std::min(guess_.tokens, usage.table_size.value_or(guess_.tokens))
                                           : guess_.tokens;
    }
    const bool single_channel = rank <= 2 || shapes_[input][1] == 1;
    const bool sound =
        mentions(port.name + dim.name, {"audio", "wav", "pcm", "speech", "sample", "input_values"});
    return single_channel && axis + 1 == rank && (sound || usage.convolved) ? guess_.samples : guess_.frames;
  }

  [[nodiscard]] bool has_channels_last(size_t input) const {
    const int64_t last = shapes_[input].back();
    return last >= 1 && last <= 4;
  }

  // Sums such as "past_length + 1", and the length of a mask, follow from the other sizes.
  [[nodiscard]] bool is_derived(size_t input, size_t axis) const {
    return dimension(input, axis).name.find('+') != std::string::npos || is_mask_length(input, axis);
  }

  [[nodiscard]] bool is_mask_length(size_t input, size_t axis) const {
    const size_t rank = shapes_[input].size();
    return usages_[input].role == Role::kMask && axis + 1 == rank &&
           (rank == 2 || (rank == 4 && is_attention_mask(input)));
  }

  // A 4-D attention mask is [batch, heads, new tokens, all tokens]. Any other 4-D mask is treated as a
  // picture.
  [[nodiscard]] bool is_attention_mask(size_t input) const {
    return mentions(inputs_[input].name, {"attention", "attn", "causal"});
  }

  [[nodiscard]] int64_t derived_size(size_t input, size_t axis) const {
    if (is_mask_length(input, axis)) return new_tokens() + cached_tokens();
    int64_t sum = 0;
    for (const std::string& term : split(replace_all(dimension(input, axis).name, " ", ""), '+')) {
      const int64_t size =
          named_.contains(term) ? named_.at(term) : parse_number<int32_t>(term).value_or(guess_.tokens);
      sum += std::max<int64_t>(size, 0);
    }
    return sum;
  }

  [[nodiscard]] int64_t new_tokens() const {
    for (size_t input = 0; input < inputs_.size(); ++input) {
      const bool masked = usages_[input].role != Role::kMask && !is_cache(inputs_[input]);
      if (masked && shapes_[input].size() >= 2 && shapes_[input][1] != kUnknownSize) return shapes_[input][1];
    }
    return guess_.tokens;
  }

  // A cache is [..., tokens, head size].
  [[nodiscard]] int64_t cached_tokens() const {
    for (size_t input = 0; input < inputs_.size(); ++input) {
      const Shape& shape = shapes_[input];
      if (is_cache(inputs_[input]) && shape.size() >= 3) return std::max<int64_t>(shape[shape.size() - 2], 0);
    }
    return 0;
  }

  const std::vector<Port>& inputs_;
  const std::vector<Usage>& usages_;
  Guess guess_;
  InputShapes shapes_;
  std::map<std::string, int64_t> named_;
};

}  // namespace

FixedShapes parse_fixed_shapes(const std::vector<std::string>& arguments) {
  FixedShapes shapes;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.rfind('=');
    if (equals == std::string::npos || equals == 0)
      fail("--shape needs NAME=1x3x224x224, not '{}'", argument);
    const auto [entry, is_new] = shapes.try_emplace(argument.substr(0, equals));
    if (!is_new) fail("--shape names '{}' twice", entry->first);
    for (const std::string& part : split(std::string_view(argument).substr(equals + 1), 'x')) {
      const std::optional<int64_t> size = parse_number<int64_t>(part);
      if (!size || *size < 0) fail("--shape {}: '{}' is not a size; write NAME=1x3x224x224", argument, part);
      entry->second.push_back(*size);
    }
    element_count(entry->second);  // refuses a shape that is too large
  }
  return shapes;
}

std::vector<InputShapes> guess_shapes(const Model& model, const std::vector<Usage>& usages,
                                      const FixedShapes& fixed) {
  std::vector<InputShapes> guesses;
  for (const Guess& guess : kGuesses) {
    InputShapes shapes = Sizer(model, usages, guess).decide(fixed);
    if (std::ranges::find(guesses, shapes) != guesses.end()) continue;
    if (guesses.empty() || total_elements(shapes) <= kMostInLaterGuess) guesses.push_back(std::move(shapes));
  }
  return guesses;
}

}  // namespace tools
