// Columns are found by name, so their order, letter case, delimiter and a title above them do not matter. A
// damaged gate name is an error, since the package would lack that gate. A damaged time is only a warning.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>
#include <optional>
#include <utility>

#include "stats/csv.hpp"
#include "stats/formats.hpp"
#include "stats/row.hpp"
#include "stats/saved_text.hpp"

namespace tools::stats {
namespace {

constexpr size_t kAbsent = SIZE_MAX;
constexpr size_t kLongestTitle = 50;  // rows above the header

struct Columns {
  size_t domain = kAbsent;
  size_t name = kAbsent;
  size_t min = kAbsent;
  size_t max = kAbsent;
  size_t total = kAbsent;
  size_t count = kAbsent;
  size_t named = 0;  // up to the last one that has a heading
};

std::optional<Columns> columns_of(const std::vector<std::string>& fields) {
  Columns columns;
  for (size_t i = 0; i < fields.size(); ++i) {
    std::string heading = fields[i];
    for (char& c : heading) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    if (heading == "domain") columns.domain = i;
    if (heading == "name") columns.name = i;
    if (heading == "min") columns.min = i;
    if (heading == "max") columns.max = i;
    if (heading == "total") columns.total = i;
    if (heading == "count") columns.count = i;
    if (!heading.empty()) columns.named = i + 1;
  }
  if (columns.domain == kAbsent || columns.name == kAbsent) return std::nullopt;
  return columns;
}

// The scanner is left just after the header.
std::pair<CsvScanner, Columns> find_header(std::string_view text, const std::string& file) {
  for (const char delimiter : {',', ';', '\t', '|'}) {
    CsvScanner scanner(text, delimiter);
    CsvRecord record;
    for (size_t row = 0; row <= kLongestTitle && scanner.next(record); ++row) {
      if (const auto columns = columns_of(record.fields)) return {scanner, *columns};
    }
  }
  throw Error(file + " is not a stats file: it lacks the header domain,name,min,max,avg,total,count and " +
              "starts with " + excerpt(text.substr(0, text.find_first_of("\r\n"))));
}

// Splits at the first space.
std::pair<std::string, std::string> first_word(const std::string& text) {
  const size_t space = text.find(' ');
  // Editors put in no-break spaces.
  if (const size_t hard = text.find("\u00a0"); hard < space)
    return first_word(std::string(text).replace(hard, 2, " "));
  return {text.substr(0, space), space == std::string::npos ? "" : text.substr(space + 1)};
}

// A spreadsheet may have added decimals or grouped the digits. With `whole`, such text gives nothing.
std::optional<uint64_t> leading_number(std::string_view text, bool whole) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || (whole && end != text.data() + text.size())) return std::nullopt;
  return number;
}

class CsvReader {
 public:
  CsvReader(const std::string& file, const Columns& columns, bool has_guards, const Warn& warn)
      : file_(file), columns_(columns), has_guards_(has_guards), warn_(warn) {}

  void read(const CsvRecord& record) {
    const std::vector<std::string>& fields = record.fields;
    if (std::ranges::all_of(fields, &std::string::empty)) return;
    const bool whole = fields.size() >= columns_.named && !record.open_quote;
    if (record.open_quote && fields.back().find('\n') != std::string::npos) {
      throw Error(where(record) + "a quote is never closed");
    }
    if (!whole && !record.terminated) {
      warn_(where(record) + "the last row is cut off, and is ignored");
      return;
    }
    const size_t used =
        fields.rend() - std::find_if_not(fields.rbegin(), fields.rend(), std::mem_fn(&std::string::empty));
    if (!whole || used > columns_.named) {
      throw Error(where(record) + "the row has " + std::to_string(fields.size()) + " fields and the header " +
                  std::to_string(columns_.named) + "; it starts with " + excerpt(fields[0]));
    }
    Gate gate{fields[columns_.domain], fields[columns_.name]};
    // Files that were joined with cat repeat their header.
    if (gate.name.size() == 4 && gate.domain.size() == 6 && columns_of(fields)) return;
    if (gate.domain.empty() || gate.name.empty())
      throw Error(where(record) + "the domain or the name is empty");
    if (has_guards_) {
      gate = {without_guard(gate.domain), without_guard(gate.name)};
    }
    if (gate.domain.starts_with("cc.")) {
      read_reserved(record, gate);
    } else {
      check_name(record, fields[columns_.name]);
      stats_.gates[std::move(gate)].merge({.min = number(record, columns_.min),
                                           .max = number(record, columns_.max),
                                           .total = number(record, columns_.total),
                                           .count = number(record, columns_.count)});
    }
  }

  Stats finish() { return std::move(stats_); }

 private:
  [[nodiscard]] std::string where(const CsvRecord& record) const {
    return file_ + ':' + std::to_string(record.line) + ": ";
  }

  void check_name(const CsvRecord& record, const std::string& name) const {
    if (!is_utf8(name)) throw Error(where(record) + "the name is not UTF-8; save the file as UTF-8");
    if (name == "#NAME?" || name == "#VALUE!" || name == "#REF!") {
      throw Error(where(record) + "a spreadsheet replaced the name with " + name + "; use the original file");
    }
  }

  uint64_t number(const CsvRecord& record, size_t column) {
    if (column == kAbsent || record.fields[column].empty()) return 0;
    const auto value = leading_number(record.fields[column], true);
    if (!value && !std::exchange(warned_of_numbers_, true)) {
      warn_(where(record) + excerpt(record.fields[column]) +
            " is not a plain whole number, so this time or count is read as 0");
    }
    return value.value_or(0);
  }

  // Reserved domains that this version does not know are skipped: adding one needs no new format.
  void read_reserved(const CsvRecord& record, const Gate& row) {
    const auto [word, rest] = first_word(row.name);
    if (row.domain == "cc.format") {
      const auto format = leading_number(row.name, false);
      if (!format) throw Error(where(record) + excerpt(row.name) + " is not a format's number");
      if (*format > kFormat) {
        throw Error(file_ + " has format " + std::to_string(*format) +
                    ", and this version of Whittle reads up to " + std::to_string(kFormat) +
                    ": use a newer one");
      }
    } else if (row.domain == "cc.lost") {
      const auto cause = static_cast<int>(leading_number(row.name, false).value_or(0));
      throw Error(file_ + " lacks gates that its process could not write: " + std::strerror(cause) +
                  ". Delete it, and collect again");
    } else if (row.domain == "cc.source") {
      stats_.sources.insert({word, rest});
    } else if (row.domain == "cc.model") {
      stats_.models[word].paths.insert(rest);
    } else if (row.domain == "cc.need") {
      const auto [domain, name] = first_word(rest);
      stats_.models[word].needs.insert({domain, name});
    } else if (row.domain == "cc.body") {
      const auto [domain, name] = first_word(rest);
      stats_.bodies[{domain, name}].insert(word);
    } else if (row.domain == "cc.unoptimized") {
      check_name(record, rest);
      stats_.unoptimized.insert({word, rest});
    } else if (row.domain == "cc.late") {
      stats_.late.insert({word, rest});
    }
  }

  const std::string& file_;
  Columns columns_;
  bool has_guards_;
  const Warn& warn_;
  Stats stats_;
  bool warned_of_numbers_ = false;
};

}  // namespace

Stats parse_csv(std::string_view text, const std::string& file, const Warn& warn) {
  // After a power cut, a file may end in zeros where its last block was never written.
  text = text.substr(0, text.find_last_not_of('\0') + 1);
  if (const size_t zero = text.find('\0'); zero != std::string_view::npos) {
    throw Error(file + ':' + std::to_string(std::ranges::count(text.substr(0, zero), '\n') + 1) +
                ": the file is damaged: it holds a zero byte");
  }
  // A process that is killed as it creates its file leaves it empty.
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) return {};
  auto [scanner, columns] = find_header(text, file);
  // Search the whole text for the kGuardDomain row, since sorting may have moved it anywhere.
  CsvReader reader(file, columns, text.find(kGuardDomain) != std::string_view::npos, warn);
  for (CsvRecord record; scanner.next(record);) reader.read(record);
  return reader.finish();
}

}  // namespace tools::stats
