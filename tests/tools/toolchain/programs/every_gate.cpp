// Passes the gate that each argument names. Each gate guards a string that tests look for in the binary.
#include <cc/gates.hpp>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include CC_DOMAIN(demo)

namespace {

void scope() {
  CC_SCOPE(demo, "scope");
  std::puts("inside scope");
}

inline void awkward_name() {
  CC_SCOPE(demo, "1 \"quoted\", \\ */ \?\?/ é");
  std::puts("inside awkward");
}

// Only a case that is removed calls this, which must give no warning.
void print_wide() { std::puts("inside wide"); }

template <class T>
void print_size(T /*one_case*/) {
  using Element = typename T::type;
#ifdef FORBID_WIDE
  static_assert(sizeof(Element) != 8, "a removed case was instantiated");
#endif
  if constexpr (sizeof(Element) == 1) {
    std::puts("inside narrow");
  } else {
    print_wide();
  }
}

using Narrow = cc::Case<1, CC_TEXT("i8"), std::int8_t>;
using Wide = cc::Case<8, CC_TEXT("i64"), std::int64_t>;

void make_circle() { std::puts("inside circle"); }

}  // namespace

void make_square();
#ifndef FORBID_WIDE
void make_square() { std::puts("inside square"); }
#endif

int main(int argc, char** argv) {
  static constexpr auto circle = CC_FACTORY(demo, "circle", make_circle);
  static constexpr auto square = CC_FACTORY(demo, "square", make_square);
  static_assert(CC_KEPT(demo, "circle") == cc::Gate<CC_DOMAIN_OF(demo), CC_TEXT("circle")>::kept);
  const auto visitor = [](auto one_case) { print_size(one_case); };

  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    if (word == "scope") {
      scope();
    } else if (word == "awkward") {
      awkward_name();
    } else if (word == "optional") {
      std::puts(CC_OPTIONAL(demo, "optional") ? "inside optional" : "fallback");
    } else if (word == "circle" || word == "square") {
      auto* const function = (word == "circle" ? circle : square).find();
      function != nullptr ? function() : static_cast<void>(std::puts("no entry"));
    } else if (word.substr(0, 3) == "try") {
      const auto outcome = CC_OPTIONAL_SWITCH(demo, "size", word.back() - '0', visitor, Narrow, Wide);
      if (outcome != cc::Outcome::ran) std::puts(outcome == cc::Outcome::removed ? "removed" : "no case");
    } else {
      CC_SWITCH(demo, "size", word.back() - '0', visitor, Narrow, Wide);
    }
  }
}
