// The operators that match regular expressions: RegexFullMatch, and Tokenizer of com.microsoft.
#include "kernels/letter_case.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/regex.hpp"

#include CC_DOMAIN(ops_matching)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_matching);
namespace {

uint32_t fold_case(uint32_t code, bool upper) {
  // The Turkish dotted and dotless i have other cases, and yet are not the letter i.
  if (code == 0x130 || code == 0x131) return code;
  code = letter_in_case(letter_in_case(code, LetterCase::upper), LetterCase::lower);
  return upper ? letter_in_case(code, LetterCase::upper) : code;
}

// `find_fold` passes the gate of the tables of letters, and gives null if they were left out. The node may be
// refused afterwards.
Status compile(const Setup& op, String pattern, FoldCase (*find_fold)(), Regex& regex) {
  TRY(compile_regex(op.region(), pattern, regex));
  if (regex.unsupported != nullptr) return op.refuse(Code::not_implemented, regex.unsupported);
  if (!regex.ignores_case) return {};
  regex.fold = find_fold();
  return regex.fold != nullptr ? Status() : op.refuse(Code::not_in_package, "ignore_case");
}

// Memory for matching one element of input 0 at a time.
class Matcher {
 public:
  explicit Matcher(const Call& call) : pacer(call.workers()) {}

  Status allocate(Call& call, Span<const Regex> expressions) {
    const Tensor& x = call.in(0);
    for (const StringRef element : Span(x.data<StringRef>(), x.count())) {
      const auto size = static_cast<int64_t>(element.get().size);
      REQUIRE(size < INT32_MAX, "a string is longer than 2 GB");
      longest = max(longest, size);
      total = min(total + size, kMaxElements);
    }
    size_t words = 0;
    for (const Regex& regex : expressions) words = max(words, scratch_for(regex));
    TRY(call.scratch(static_cast<int64_t>(words), scratch_));
    return call.scratch(longest + 1, letters);
  }

  // False if the text is not UTF-8.
  bool decode(String text) {
    count = 0;
    for (uint32_t offset = 0;; ++count) {
      letters[count].offset = offset;
      if (offset == text.size) return true;
      const size_t size = decode_utf8({text.data + offset, text.size - offset}, letters[count].code);
      if (size == 0) return false;
      offset += static_cast<uint32_t>(size);
    }
  }

  // Takes the letters in [begin, end) for the whole text.
  void find(const Regex& regex, uint32_t begin, uint32_t end, bool only_to_the_end = false) {
    find_matches(regex, letters + begin, end - begin, only_to_the_end, scratch_, pacer);
  }

  Pacer pacer;
  Letter* letters = nullptr;
  uint32_t count = 0;
  // The bytes of the longest element, and of all.
  int64_t longest = 0;
  int64_t total = 0;

 private:
  uint32_t* scratch_ = nullptr;
};

Status match_fully(Call& call, const Regex& regex) {
  const Tensor& x = call.in(0);
  TRY(call.allocate(0, x.shape()));
  Matcher matcher(call);
  TRY(matcher.allocate(call, {&regex, 1}));
  for (int64_t at = 0, count = x.count(); at < count && !matcher.pacer.stop(); ++at) {
    const bool valid = matcher.decode(x.data<StringRef>()[at].get());
    if (valid) matcher.find(regex, 0, matcher.count, true);
    call.out().data<bool>()[at] = valid && matcher.letters[0].longest >= 0;
  }
  return {};
}

// A range of a text's letters.
struct Token {
  uint32_t begin;
  uint32_t end;
};

struct Tokenizer {
  // One that matches tokens, or else separators. With none, each character is a token.
  Span<Regex> expressions;
  bool separates = false;
  bool marks_ends = false;
  int64_t shortest = 1;
  StringRef padding{};

  // These write at most one token for each letter, and return their number.
  size_t match(Matcher& matcher, Token* tokens) const {
    if (!expressions.empty()) matcher.find(expressions[0], 0, matcher.count);
    size_t count = 0;
    for (uint32_t at = 0; at < matcher.count;) {
      const int32_t length = expressions.empty() ? 1 : matcher.letters[at].longest;
      if (length >= shortest) tokens[count++] = {at, at + length};
      at += length >= shortest ? length : 1;
    }
    return count;
  }

  size_t cut(Matcher& matcher, const Regex& separator, Token whole, Token* tokens) const {
    matcher.find(separator, whole.begin, whole.end);
    size_t count = 0;
    for (uint32_t begin = whole.begin, at = begin; at <= whole.end;) {
      const int32_t length = matcher.letters[at].longest;
      if (length < 0 && at < whole.end) {
        ++at;
        continue;
      }
      if (at - begin >= shortest) tokens[count++] = {begin, at};
      // As in onnxruntime, a separator that matches no characters still takes one.
      begin = at += max(length, 1);
    }
    return count;
  }

  // Each separator in turn cuts what the earlier ones left.
  size_t separate(Matcher& matcher, Token* tokens, Token* spare) const {
    size_t count = 1;
    tokens[0] = {0, matcher.count};
    for (const Regex& separator : expressions) {
      copy_bytes(spare, tokens, count * sizeof(Token));
      const Span<const Token> wholes(spare, count);
      count = 0;
      for (const Token whole : wholes) count += cut(matcher, separator, whole, tokens + count);
    }
    return count;
  }

  // Writes a row for each element: its tokens, perhaps between two marks, and then padding.
  Status lay_out(const Call& call, Ints counts, const StringRef* texts) const {
    static constexpr String kStart{"\2", 1};
    static constexpr String kEnd{"\3", 1};
    int64_t width = 0;
    for (const int64_t count : counts) width = max(width, count);
    Shape shape = call.in(0).shape();
    shape.push(width != 0 && marks_ends ? width + 2 : width);
    TRY(call.allocate(0, shape));
    if (width == 0) return {};
    auto* y = call.out().data<StringRef>();
    for (const int64_t count : counts) {
      if (marks_ends) *y++ = {&kStart};
      for (int64_t at = 0; at < count; ++at) *y++ = *texts++;
      if (marks_ends) *y++ = {&kEnd};
      for (int64_t at = count; at < width; ++at) *y++ = padding;
    }
    return {};
  }

  Status run(Call& call) const {
    const Tensor& x = call.in(0);
    REQUIRE(x.rank() == 1 || x.rank() == 2, "the input must have one or two axes");
    // onnxruntime adds no axis to an input without elements.
    if (x.count() == 0) return call.allocate(0, x.rank() == 2 ? Shape{x.dim(0), 0} : Shape{0});
    Matcher matcher(call);
    TRY(matcher.allocate(call, expressions));
    Token* tokens = nullptr;
    StringRef* texts = nullptr;
    int64_t* counts = nullptr;
    TRY(call.scratch(2 * (matcher.longest + 1), tokens));
    TRY(call.scratch(matcher.total, texts));
    TRY(call.scratch(x.count(), counts));
    StringRef* next = texts;
    for (int64_t at = 0; at < x.count(); ++at) {
      const String text = x.data<StringRef>()[at].get();
      if (matcher.pacer.stop(1 + static_cast<int64_t>(text.size))) return {};
      REQUIRE(matcher.decode(text), "string %zu is not UTF-8", static_cast<size_t>(at));
      const size_t count =
          separates ? separate(matcher, tokens, tokens + matcher.longest + 1) : match(matcher, tokens);
      counts[at] = static_cast<int64_t>(count);
      for (const Token token : Span(tokens, count)) {
        const uint32_t offset = matcher.letters[token.begin].offset;
        const size_t size = matcher.letters[token.end].offset - offset;
        char* chars = nullptr;
        TRY(call.run().make_string(size, *next++, chars));
        copy_bytes(chars, text.data + offset, size);
      }
    }
    return lay_out(call, {counts, static_cast<size_t>(x.count())}, texts);
  }
};

}  // namespace

WHITTLE_OPERATOR(onnx, RegexFullMatch, 20, "s:b", kCostly) {
  const Span<const String> pattern = op.node().get_strings("pattern");
  REQUIRE(pattern.size() == 1, "attribute '%s' is missing", "pattern");
  const auto find_fold = [] {
    return CC_OPTIONAL(ops_matching, "RegexFullMatch<ignore_case>") ? fold_case : FoldCase();
  };
  Regex regex;
  TRY(compile(op, pattern[0], find_fold, regex));
  return op.bind([regex](Call& call) { return match_fully(call, regex); });
}

WHITTLE_OPERATOR(microsoft, Tokenizer, 1, "s:s", kCostly) {
  const Node& node = op.node();
  const Span<const String> separators = node.get_strings("separators");
  const Span<const String> expression = node.get_strings("tokenexp");
  const Span<const String> padding = node.get_strings("pad_value");
  Span<const String> patterns = !separators.empty() ? separators : expression;
  Tokenizer tokenizer{.expressions = {},
                      .separates = !separators.empty(),
                      .marks_ends = op.flag("mark"),
                      .shortest = node.get_int("mincharnum", 1),
                      .padding = {padding.empty() ? nullptr : padding.begin()}};
  REQUIRE(tokenizer.separates || (expression.size() == 1 && expression[0].size != 0),
          "it needs the attribute 'separators' or 'tokenexp'");
  if (patterns.size() == 1 && patterns[0] == (tokenizer.separates ? String{"", 0} : String{".", 1})) {
    patterns = {};
    tokenizer.separates = false;
  }
  REQUIRE(tokenizer.shortest == 1 || (tokenizer.shortest > 1 && !patterns.empty()),
          "attribute 'mincharnum' is out of range");
  const auto find_fold = [] {
    return CC_OPTIONAL(ops_matching, "Tokenizer<ignore_case>") ? fold_case : FoldCase();
  };
  TRY(op.region().array(patterns.size(), tokenizer.expressions));
  for (size_t at = 0; at < patterns.size(); ++at)
    TRY(compile(op, patterns[at], find_fold, tokenizer.expressions[at]));
  return op.bind([tokenizer](Call& call) { return tokenizer.run(call); });
}

}  // namespace whittle
