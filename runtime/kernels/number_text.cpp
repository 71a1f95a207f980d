// The C library does the rounding. It never sees a decimal point, and the one it prints is skipped, since
// that character depends on the locale.
#include "kernels/number_text.hpp"

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "kernels/convert.hpp"
#include "platform/system.hpp"

namespace whittle {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_space(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

// Takes characters from the front of a text, without the white space around it.
class Scanner {
 public:
  explicit Scanner(String text) : at_(text.data), end_(text.data + text.size) {
    while (at_ != end_ && is_space(*at_)) ++at_;
    while (at_ != end_ && is_space(end_[-1])) --end_;
  }

  bool done() const { return at_ == end_; }
  bool at_digit() const { return !done() && is_digit(*at_); }
  char next() { return *at_++; }
  // Consumes `word` if the text starts with it, in either case.
  bool take(const char* word) {
    const char* at = at_;
    for (; *word != '\0'; ++word, ++at) {
      if (at == end_ || (*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at) != *word) return false;
    }
    at_ = at;
    return true;
  }
  // True for a minus.
  bool take_sign() { return !take("+") && take("-"); }

 private:
  const char* at_;
  const char* end_;
};

// Digits times a power of ten.
struct Decimal {
  // A number halfway between two f64 values has at most 768 digits. For later digits, it only matters whether
  // any is nonzero.
  static constexpr int kMostDigits = 770;

  char digits[kMostDigits + 24];
  int count = 0;
  int64_t exponent = 0;

  void push(char digit) {
    if (count < kMostDigits) {
      if (count > 0 || digit != '0') digits[count++] = digit;
      return;
    }
    if (digit != '0') digits[count - 1] = '1';
    ++exponent;
  }

  bool scan(Scanner& text) {
    bool any = text.at_digit();
    while (text.at_digit()) push(text.next());
    if (text.take(".")) {
      any |= text.at_digit();
      for (; text.at_digit(); --exponent) push(text.next());
    }
    if (text.take("e")) {
      const bool negative = text.take_sign();
      any &= text.at_digit();
      int64_t power = 0;
      while (text.at_digit()) power = min(power * 10 + (text.next() - '0'), int64_t{1} << 56);
      exponent += negative ? -power : power;
    }
    return any && text.done();
  }

  double value(bool single) {
    if (count == 0) return 0;
    std::snprintf(digits + count, sizeof(digits) - count, "e%" PRId64, exponent);
    return single ? std::strtof(digits, nullptr) : std::strtod(digits, nullptr);
  }
};

Decimal shortest_decimal(double magnitude, bool single) {
  for (int precision = 0;; ++precision) {
    char printed[48];
    platform::print_real(printed, sizeof(printed), "%.*e", precision, magnitude);
    Decimal decimal;
    const char* at = printed;
    for (; *at != 'e'; ++at) {
      if (is_digit(*at)) decimal.push(*at);
    }
    decimal.exponent = std::strtol(at + 1, nullptr, 10) - precision;
    if (precision == 16 || decimal.value(single) == magnitude) return decimal;
  }
}

template <class Integer>
bool parse_integer(String text, Integer& value) {
  Scanner scanner(text);
  const int sign = scanner.take_sign() ? -1 : 1;
  bool exact = scanner.at_digit();
  value = 0;
  while (exact && scanner.at_digit()) {
    exact = !__builtin_mul_overflow(value, 10, &value) &&
            !__builtin_add_overflow(value, sign * (scanner.next() - '0'), &value);
  }
  if (exact && scanner.done()) return true;
  double real = 0;
  const bool valid = parse_number(text, false, real);
  value = truncate<Integer>(real);
  return valid;
}

}  // namespace

NumberText print_number(double value, bool single) {
  NumberText text;
  const auto put = [&](char letter) { text.chars[text.size++] = letter; };
  if (__builtin_signbit(value) && !__builtin_isnan(value)) put('-');
  if (!__builtin_isfinite(value)) {
    for (const char* word = __builtin_isnan(value) ? "NaN" : "INF"; *word != '\0'; ++word) put(*word);
    return text;
  }
  const Decimal decimal = shortest_decimal(__builtin_fabs(value), single);
  const int64_t before_point = decimal.count + decimal.exponent;
  for (int64_t place = max(before_point - 1, 0); place >= min(decimal.exponent, 0); --place) {
    const int64_t index = before_point - 1 - place;
    if (place == -1) put('.');
    put(index >= 0 && index < decimal.count ? decimal.digits[index] : '0');
  }
  return text;
}

NumberText print_number(int64_t value, bool /*single*/) {
  NumberText text;
  text.size = std::snprintf(text.chars, sizeof(text.chars), "%" PRId64, value);
  return text;
}

NumberText print_number(uint64_t value, bool /*single*/) {
  NumberText text;
  text.size = std::snprintf(text.chars, sizeof(text.chars), "%" PRIu64, value);
  return text;
}

bool parse_number(String text, bool single, double& value) {
  Scanner scanner(text);
  const bool negative = scanner.take_sign();
  if (scanner.take("nan")) {
    value = __builtin_nan("");
  } else if (scanner.take("infinity") || scanner.take("inf")) {
    value = kInfinity;
  } else {
    Decimal decimal;
    if (!decimal.scan(scanner)) return false;
    value = decimal.value(single);
  }
  if (negative) value = -value;
  return scanner.done();
}

bool parse_number(String text, bool /*single*/, int64_t& value) { return parse_integer(text, value); }

bool parse_number(String text, bool /*single*/, uint64_t& value) { return parse_integer(text, value); }

}  // namespace whittle
