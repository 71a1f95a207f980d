// Gates whose removed side is never instantiated: switches over values or types, and factory entries.
// Needs C++17. Scope gates and the three modes are in gates.h.
#ifndef CC_GATES_HPP
#define CC_GATES_HPP

#if __cplusplus < 201703L
#error "cc/gates.hpp needs C++17. The gates of cc/gates.h work in any C or C++."
#endif

#include <cstddef>

#include "gates.h"

// A function that is called only from a removed case must not fail a build with -Werror. These are pragmas
// because a later -Wall would override a command-line flag.
#if defined(__clang__) && CC_MODE == CC_MODE_ON
#pragma clang diagnostic ignored "-Wunneeded-internal-declaration"
#pragma clang diagnostic ignored "-Wunused-function"
#endif

namespace cc {

// A string that can be a template argument: in C++20 itself, and before that by reference.
template <std::size_t Size>
struct Text {
  char chars[Size]{};

  constexpr Text() = default;
  constexpr Text(const char (&text)[Size]) {  // NOLINT(google-explicit-constructor): literals convert
    for (std::size_t i = 0; i < Size; ++i) chars[i] = text[i];
  }
};

template <std::size_t... Sizes>
constexpr auto join(const Text<Sizes>&... parts) {
  Text<(Sizes + ...) - sizeof...(Sizes) + 1> joined;
  std::size_t end = 0;
  const auto append = [&](const char* chars, std::size_t size) {
    for (std::size_t i = 0; i + 1 < size; ++i) joined.chars[end++] = chars[i];
  };
  (append(parts.chars, Sizes), ...);
  return joined;
}

namespace impl {

template <char... Chars>
struct Spelled {
  [[gnu::visibility("hidden")]] static constexpr char chars[] = {Chars..., '\0'};
  [[gnu::visibility("hidden")]] static constexpr Text<sizeof chars> text{chars};
};

template <const auto&... Parts>
struct Joined {
  [[gnu::visibility("hidden")]] static constexpr auto text = join(Parts...);
};

}  // namespace impl
}  // namespace cc

// CC_TEXT("name") is a string literal as a template argument. From C++20 on, the bare literal does as well.
#if __cplusplus > 201703L
#define CC_TEXT(literal) literal
#define CC_IMPL_TEXT_PARAMETER ::cc::Text
#define CC_IMPL_JOINED(...) ::cc::join(__VA_ARGS__)
#define CC_IMPL_PART(literal) ::cc::Text(literal)
#else
// Only this extension of gcc and clang turns a literal of any length into a type.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpedantic"
#ifdef __clang__
#pragma clang diagnostic ignored "-Wgnu-string-literal-operator-template"
#endif
template <class Char, Char... Chars>
cc::impl::Spelled<Chars...> operator""_cc_impl_text();
#pragma GCC diagnostic pop
#define CC_TEXT(literal) decltype(literal ""_cc_impl_text)::text
#define CC_IMPL_TEXT_PARAMETER const auto&
#define CC_IMPL_JOINED(...) ::cc::impl::Joined<__VA_ARGS__>::text
#define CC_IMPL_PART(literal) CC_TEXT(literal)
#endif

namespace cc {

// Counts and times the code in its lifetime against a gate that was passed earlier.
class Timer {
 public:
#if CC_MODE == CC_MODE_COLLECT
  explicit Timer(cc_impl_site* handle) : handle_(handle != nullptr ? cc_impl_begin(handle) : nullptr) {}
  ~Timer() {
    if (handle_ != nullptr) cc_impl_end(&handle_);
  }
#else
  explicit Timer(cc_impl_site* /*handle*/) {}
#endif
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

#if CC_MODE == CC_MODE_COLLECT
 private:
  cc_impl_site* handle_;
#endif
};
using Handle = cc_impl_site*;

// The type behind CC_DOMAIN_OF(domain): a domain's name, and the list of its gates that this build keeps. The
// list is passed by address, or its text would be mangled into every symbol's name.
template <CC_IMPL_TEXT_PARAMETER Name, const char* Kept>
struct Domain {
  [[gnu::visibility("hidden")]] static constexpr auto name = Name;
  static constexpr const char* kept = Kept;
};

template <class InDomain, CC_IMPL_TEXT_PARAMETER Name>
class Gate {
 public:
  static constexpr bool kept = CC_MODE != CC_MODE_ON || cc_impl_listed(InDomain::kept, Name.chars);

  // For a Timer. Null unless the build collects.
  static constexpr Handle handle() {
#if CC_MODE == CC_MODE_COLLECT
    return &site_;
#elif CC_MODE == CC_MODE_ON && defined(__ELF__)
    static_cast<void>(&record_);
    return nullptr;
#else
    return nullptr;
#endif
  }
  // Records the gate as needed.
  static void pass() {
#if CC_MODE == CC_MODE_COLLECT
    cc_impl_mark(&site_);
#elif CC_MODE == CC_MODE_ON && defined(__ELF__)
    static_cast<void>(&record_);
#endif
  }
  [[noreturn]] static void fail() { cc_impl_removed(InDomain::name.chars, Name.chars); }

 private:
#if CC_MODE == CC_MODE_COLLECT || (CC_MODE == CC_MODE_ON && defined(__ELF__))
  [[gnu::used, gnu::visibility("hidden")]] static constexpr auto record_ =
      join(Text(CC_IMPL_TAG "\0"), InDomain::name, Text("\0"), Name);
#endif
#if CC_MODE == CC_MODE_COLLECT
  [[gnu::visibility("hidden")]] static inline cc_impl_site site_{record_.chars, CC_IMPL_SOURCE, nullptr,
                                                                 nullptr};
#endif
};

// One case of a switch: its key, the label in its gate's name, and a type for the visitor.
template <auto Key, CC_IMPL_TEXT_PARAMETER Label, class Type = void>
struct Case {
  static constexpr auto key = Key;
  static constexpr auto label = Label;
  using type = Type;
};

enum class Outcome : unsigned char { ran, removed, no_case };

template <class InDomain, CC_IMPL_TEXT_PARAMETER Name, class OneCase>
using CaseGate = Gate<InDomain, CC_IMPL_JOINED(Name, CC_IMPL_PART("<"), OneCase::label, CC_IMPL_PART(">"))>;

namespace impl {

template <class TheGate, class OneCase, bool Required, class Visitor>
Outcome visit_case(Visitor& visitor) {
  if constexpr (TheGate::kept) {
    TheGate::pass();
    const Timer timer(TheGate::handle());
    visitor(OneCase{});
    return Outcome::ran;
  } else if constexpr (Required) {
    TheGate::fail();
  } else {
    return Outcome::removed;
  }
}

template <class InDomain, CC_IMPL_TEXT_PARAMETER Name, bool Required, class... Cases, class Key,
          class Visitor>
Outcome visit(const Key& key, Visitor&& visitor) {
  Outcome outcome = Outcome::no_case;
  static_cast<void>(
      ((key == Cases::key &&
        (outcome = visit_case<CaseGate<InDomain, Name, Cases>, Cases, Required>(visitor), true)) ||
       ...));
  return outcome;
}

}  // namespace impl

// An entry of a factory table. A removed entry holds no reference to its function.
template <class Function>
struct Entry {
  Function* function;
  Handle handle;

  // The function, or null if it was removed. Records the gate as needed.
  [[nodiscard]] Function* find() const {
#if CC_MODE == CC_MODE_COLLECT
    cc_impl_mark(handle);
#endif
    return function;
  }
};

}  // namespace cc

#if CC_MODE == CC_MODE_ON
#define CC_DOMAIN_OF(domain) ::cc::Domain<CC_TEXT(#domain), ::cc_impl_kept_##domain>
#else
#define CC_DOMAIN_OF(domain) ::cc::Domain<CC_TEXT(#domain), nullptr>
#endif

// Calls `visitor(Case{})` for the cc::Case whose key equals `key`; its gate is `name<label>`. Reaching a
// removed case is an error. Gives a cc::Outcome.
#define CC_SWITCH(domain, name, key, visitor, ...) \
  ::cc::impl::visit<CC_DOMAIN_OF(domain), CC_TEXT(name), true, __VA_ARGS__>(key, visitor)
// The same, for a caller with a fallback: a removed case gives Outcome::removed.
#define CC_OPTIONAL_SWITCH(domain, name, key, visitor, ...) \
  ::cc::impl::visit<CC_DOMAIN_OF(domain), CC_TEXT(name), false, __VA_ARGS__>(key, visitor)

// A constant cc::Entry for a function. If the gate is removed, the function need not even be defined.
#define CC_FACTORY(domain, name, ...)                                               \
  ::cc::Entry<decltype(__VA_ARGS__)> {                                              \
    ::cc::Gate<CC_DOMAIN_OF(domain), CC_TEXT(name)>::kept ? &__VA_ARGS__ : nullptr, \
        ::cc::Gate<CC_DOMAIN_OF(domain), CC_TEXT(name)>::handle()                   \
  }

#endif
