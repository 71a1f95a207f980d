// Operators that join, split and clean UTF-8 strings.
#include <cstring>

#include "kernels/letter_case.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/lookup.hpp"
#include "ops/shared/pacer.hpp"
#include "platform/system.hpp"

#include CC_DOMAIN(ops_strings)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_strings);
namespace {

String string_at(const Tensor& tensor, int64_t at) { return tensor.data<StringRef>()[at].get(); }

bool stop_before(Pacer& pacer, String text) { return pacer.stop(1 + static_cast<int64_t>(text.size)); }

Status concat(Call& call) {
  const Tensor& a = call.in(0);
  const Tensor& b = call.in(1);
  Shape shape;
  TRY(broadcast(a.shape(), b.shape(), shape));
  TRY(call.allocate(0, shape));
  const Shape a_strides = broadcast_strides(a.shape(), shape.rank());
  const Shape b_strides = broadcast_strides(b.shape(), shape.rank());
  Shape position = Shape::filled(shape.rank(), 0);
  Pacer pacer(call.workers());
  for (StringRef& element : Span(call.out().data<StringRef>(), shape.count())) {
    const String head = string_at(a, offset_of(position, a_strides));
    const String tail = string_at(b, offset_of(position, b_strides));
    if (stop_before(pacer, head) || stop_before(pacer, tail)) break;
    char* chars = nullptr;
    TRY(call.run().make_string(head.size + tail.size, element, chars));
    copy_bytes(chars, head.data, head.size);
    copy_bytes(chars + head.size, tail.data, tail.size);
    advance(position, shape);
  }
  return {};
}

// Yields the parts of a text, as onnxruntime does. An empty text has none. Without a delimiter it splits at
// runs of spaces, and drops those at both ends.
class Splitter {
 public:
  Splitter(String text, String delimiter, int64_t most_splits)
      : rest_(text), delimiter_(delimiter), splits_left_(most_splits), done_(text.size == 0) {
    while (delimiter_.size == 0 && rest_.size > 0 && rest_.data[rest_.size - 1] == ' ') --rest_.size;
  }

  bool next(String& part) {
    if (delimiter_.size == 0) {
      while (rest_.size > 0 && *rest_.data == ' ') skip(1);
      done_ |= rest_.size == 0;
    }
    if (done_) return false;
    const String separator = delimiter_.size != 0 ? delimiter_ : String{" ", 1};
    const void* found = splits_left_ == 0
                            ? nullptr
                            : platform::find_bytes(rest_.data, rest_.size, separator.data, separator.size);
    if (splits_left_ > 0) --splits_left_;
    part = rest_;
    done_ = found == nullptr;
    if (done_) return true;
    part.size = static_cast<const char*>(found) - rest_.data;
    skip(part.size + separator.size);
    return true;
  }

 private:
  void skip(size_t count) { rest_ = {rest_.data + count, rest_.size - count}; }

  String rest_;
  String delimiter_;
  int64_t splits_left_;
  bool done_;
};

Status split(Call& call, String delimiter, int64_t most_splits) {
  const Tensor& x = call.in(0);
  TRY(call.allocate(1, x.shape()));
  int64_t width = 0;
  String part{};
  Pacer pacer(call.workers());
  for (int64_t at = 0; at < x.count(); ++at) {
    if (stop_before(pacer, string_at(x, at))) return {};
    int64_t count = 0;
    for (Splitter parts(string_at(x, at), delimiter, most_splits); parts.next(part);) ++count;
    call.out(1).data<int64_t>()[at] = count;
    width = max(width, count);
  }
  Shape shape = x.shape();
  shape.push(width);
  TRY(call.allocate(0, shape));
  zero_bytes(call.out().data(), call.out().bytes());
  for (int64_t at = 0; at < x.count() && !stop_before(pacer, string_at(x, at)); ++at) {
    StringRef* element = call.out().data<StringRef>() + at * width;
    for (Splitter parts(string_at(x, at), delimiter, most_splits); parts.next(part);) {
      char* chars = nullptr;
      TRY(call.run().make_string(part.size, *element++, chars));
      copy_bytes(chars, part.data, part.size);
    }
  }
  return {};
}

Status in_case(const Call& call, LetterCase letter_case, StringRef& element) {
  if (letter_case == LetterCase::unchanged) return {};
  const String text = element.get();
  char* chars = nullptr;
  TRY(call.run().make_string(change_case(text, letter_case, nullptr), element, chars));
  change_case(text, letter_case, chars);
  return {};
}

Status read_stop_words(const Setup& op, LetterCase compared_in, KeyTable& table) {
  const Span<const String> given = op.node().get_strings("stopwords");
  Span<StringRef> words;
  TRY(op.region().array(given.size(), words));
  const Tensor* keys =
      op.model().keep(Tensor(DType::string, {static_cast<int64_t>(words.size())}, words.begin()));
  TRY(table.reserve(op.region(), words.size()));
  for (int64_t at = 0; at < keys->count(); ++at) {
    Span<char> chars;
    TRY(op.region().array(change_case(given[at], compared_in, nullptr), chars));
    words[at].text =
        op.region().make<String>(chars.begin(), change_case(given[at], compared_in, chars.begin()));
    table.put({keys, at}, at);
  }
  return {};
}

Status normalize(Call& call, const KeyTable& stop_words, LetterCase compared_in, LetterCase result_in) {
  const Tensor& x = call.in(0);
  REQUIRE(x.rank() == 1 || (x.rank() == 2 && x.dim(0) == 1), "the input must be one row, not of shape %s",
          x.shape().text().chars);
  StringRef* kept = nullptr;
  TRY(call.scratch(x.count(), kept));
  int64_t count = 0;
  Pacer pacer(call.workers());
  for (const StringRef element : Span(x.data<StringRef>(), x.count())) {
    if (stop_before(pacer, element.get())) break;
    StringRef compared = element;
    TRY(in_case(call, compared_in, compared));
    const Tensor key(DType::string, {}, &compared);
    if (stop_words.find({&key}) == KeyTable::kMissing) TRY(in_case(call, result_in, kept[count++] = element));
  }
  // If nothing is left, the result is one empty string.
  Shape shape = x.shape();
  shape[x.rank() - 1] = max(count, 1);
  TRY(call.allocate(0, shape));
  zero_bytes(call.out().data(), call.out().bytes());
  copy_bytes(call.out().data(), kept, count * sizeof(StringRef));
  return {};
}

// Turkish and Azerbaijani pair the letters i and I differently.
bool has_dotless_i(const char* locale) {
  return std::strcspn(locale, "_-.") == 2 &&
         (std::strncmp(locale, "tr", 2) == 0 || std::strncmp(locale, "az", 2) == 0);
}

}  // namespace

WHITTLE_OPERATOR(onnx, StringConcat, 20, "ss:s") {
  return op.bind([](Call& call) { return concat(call); });
}

WHITTLE_OPERATOR(onnx, StringSplit, 20, "s:sl") {
  const Span<const String> given = op.node().get_strings("delimiter");
  const String delimiter = given.empty() ? String{"", 0} : given[0];
  const int64_t most_splits = op.node().get_int("maxsplit", -1);
  return op.bind([=](Call& call) { return split(call, delimiter, most_splits); });
}

WHITTLE_OPERATOR(onnx, StringNormalizer, 10, "s:s") {
  const char* locale = op.node().get_string("locale", "");
  if (has_dotless_i(locale)) return op.refuse(Code::not_implemented, locale);
  LetterCase result_in{};
  TRY(op.get_choice("case_change_action", "NONE|LOWER|UPPER", result_in));
  const LetterCase compared_in = op.flag("is_case_sensitive") ? LetterCase::unchanged : LetterCase::lower;
  KeyTable stop_words;
  TRY(read_stop_words(op, compared_in, stop_words));
  return op.bind([=](Call& call) { return normalize(call, stop_words, compared_in, result_in); });
}

}  // namespace whittle
