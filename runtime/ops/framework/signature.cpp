#include "ops/framework/signature.hpp"

#include <cstring>

#include "graph/features.hpp"

namespace whittle {
namespace {

// Reads one side of a signature.
class Letters {
 public:
  explicit Letters(const char* text) : at_(text) {}

  // 0 after the last one.
  char next() {
    if (*at_ == '|') {
      optional_ = true;
      ++at_;
    }
    if (*at_ == '\0' || *at_ == ':') return 0;
    if (at_[1] != '*') return *at_++;
    repeated_ = true;
    return *at_;
  }
  // Whether the operand that next() returned last may be skipped.
  bool optional() const { return optional_; }
  bool complete() { return repeated_ || next() == 0 || optional_; }

 private:
  const char* at_;
  bool optional_ = false;
  bool repeated_ = false;
};

class Bindings {
 public:
  // False if the type does not fit the letter.
  bool bind(char letter, Type type) {
    if (letter == 'M' || type.is_map()) {
      variables_[0] = type.element;
      return letter == 'M' && type.is_map() && !type.several_maps && !type.optional;
    }
    if (letter == 'X') {
      if (!anything_.known()) anything_ = type;
      return true;
    }
    if (type.optional || type.sequence != (letter == 'S')) return false;
    if (letter == 'I') return type.element == DType::i32 || type.element == DType::i64;
    if (DType* bound = variable(letter); bound != nullptr && *bound == DType::undefined)
      *bound = type.element;
    return letter == 'A' || type.element == type_of(letter).element;
  }

  Type type_of(char letter) {
    if (letter == 'X') return anything_;
    if (const DType* bound = variable(letter)) return {.element = *bound, .sequence = letter == 'S'};
    // A letter's position in this string is the number of its DType.
    static constexpr char kFixed[] = "?fu...ilsb.d";
    return {.element = static_cast<DType>(std::strchr(kFixed, letter) - kFixed)};
  }

 private:
  DType* variable(char letter) {
    return letter >= 'S' && letter <= 'W' ? &variables_[max(letter - 'T', 0)] : nullptr;
  }

  DType variables_[4] = {};
  Type anything_;
};

}  // namespace

Status apply_signature(const char* signature, Node& node) {
  Bindings bindings;
  Letters inputs(signature + (signature[0] == '~' ? 1 : 0));
  for (size_t index = 0; index < node.input_count(); ++index) {
    const char letter = inputs.next();
    const Value* input = node.inputs[index];
    if (input == nullptr) {
      REQUIRE(letter == 0 || inputs.optional(), "input %zu is missing", index);
      continue;
    }
    REQUIRE(letter != 0, "it has too many inputs");
    const Type type = input->type;
    REQUIRE(!type.known() || bindings.bind(letter, type), "input %zu ('%s') cannot be %s%s%s", index,
            input->name, type.optional ? "an optional " : "", name_of(type.element),
            kMaps && type.is_map() ? " map"
            : type.sequence        ? " sequence"
                                   : "");
  }
  REQUIRE(inputs.complete(), "it has too few inputs");

  Letters outputs(std::strchr(signature, ':') + 1);
  for (Value* output : node.outputs) {
    const char letter = outputs.next();
    REQUIRE(letter != 0, "it has too many outputs");
    output->type = bindings.type_of(letter);
  }
  REQUIRE(outputs.complete(), "it has too few outputs");
  return {};
}

}  // namespace whittle
