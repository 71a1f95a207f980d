// A byte's symbol is the one that covers it. Its source is what the line tables say for code, and where the
// variable was declared for data. Strings and other data without a symbol take both from their first user.
#include "binary/pieces.hpp"

#include <map>
#include <tuple>

#include "binary/references.hpp"
#include "binary/source_map.hpp"
#include "support/files.hpp"

namespace tools {
namespace {

using binary::Object;
using binary::Range;
using binary::Ranges;
using binary::Reference;
using binary::Section;

struct Names {
  Ranges symbols;
  Ranges lines;
  Ranges by_use{};

  // The labels of an address, and how far they reach.
  [[nodiscard]] Range at(uint64_t address) const {
    const Range symbol = symbols.at(address);
    const Range line = lines.at(address);
    const Range used = by_use.at(address);
    const Label own_source = line.source.empty() ? symbol.source : line.source;
    return {address, std::min({symbol.end, line.end, used.end}),
            own_source.empty() ? used.source : own_source,
            symbol.symbol.empty() ? used.symbol : symbol.symbol};
  }
};

Names read_names(const Object& object) {
  std::vector<binary::Symbol> symbols = object.symbols();
  // Of aliases, the same one must get the bytes in every build.
  std::ranges::sort(symbols, {},
                    [](const binary::Symbol& symbol) { return std::tie(symbol.address, symbol.name); });
  std::vector<Range> ranges;
  ranges.reserve(symbols.size());
  for (const binary::Symbol& symbol : symbols)
    ranges.push_back({symbol.address, symbol.address + symbol.size, {}, symbol_label(symbol.name)});
  binary::SourceMap map = read_source_map(object, Ranges(ranges));

  std::map<std::string, Label, std::less<>> by_file_name;  // empty where several units have the name
  for (const Label unit : map.units) {
    const auto [entry, is_new] = by_file_name.emplace(fs::path(unit).filename(), unit);
    if (entry->second != unit) entry->second = {};
  }
  for (size_t i = 0; i < symbols.size(); ++i) {
    const auto variable = map.variables.find(symbols[i].address);
    const auto unit = by_file_name.find(symbols[i].file);
    if (variable != map.variables.end()) {
      ranges[i].source = variable->second;
    } else if (!object.is_linked && map.units.size() == 1) {
      ranges[i].source = map.units.front();
    } else if (object.is_linked || !map.units.empty()) {
      const bool has_path = unit != by_file_name.end() && !unit->second.empty();
      ranges[i].source = has_path ? unit->second : label(symbols[i].file);
    }
  }
  return {Ranges(std::move(ranges)), std::move(map.code)};
}

// The length of the text that the bytes start with, including its NUL. 0 if they are too unlike text.
size_t string_length(std::string_view bytes) {
  constexpr size_t kShortest = 6;  // a float followed by zeros may look like a shorter one
  const auto is_control = [](unsigned char c) {
    return c < ' ' && c != '\n' && c != '\t' && c != '\r' && c != 27;
  };
  const auto end = static_cast<size_t>(std::ranges::find_if(bytes, is_control) - bytes.begin());
  return end >= kShortest && end < bytes.size() && bytes[end] == '\0' ? end + 1 : 0;
}

// What a reference leads to reaches up to the next thing that is used or named, or to the end of its string.
Ranges ranges_by_use(const Object& object, const Names& names, const std::vector<Reference>& references) {
  std::vector<Range> ranges;
  for (const Section& section : object.sections) {
    if (!holds_constants(section)) continue;
    auto next = std::ranges::lower_bound(references, section.address, {}, &Reference::to);
    while (next != references.end() && section.holds(next->to)) {
      const uint64_t target = next->to;
      Range user;
      for (; next != references.end() && next->to == target; ++next) {
        if (user.symbol.empty() && user.source.empty()) user = names.at(next->from);
      }
      const Range named = names.symbols.at(target);
      if (!named.symbol.empty()) {
        if (!user.source.empty()) ranges.push_back({named.begin, named.end, user.source});
        continue;
      }
      uint64_t end = std::min(
          {named.end, section.address + section.size, next == references.end() ? UINT64_MAX : next->to});
      if (!section.contents.empty()) {
        if (const size_t length =
                string_length(section.contents.substr(target - section.address, end - target)))
          end = target + length;
      }
      ranges.push_back({target, end, user.source, user.symbol});
    }
  }
  return Ranges(std::move(ranges));
}

// An object file has a section for each function, such as .text.NAME.
std::string kind_of_section(const std::string& name) {
  for (const std::string kind : {".rela", ".rel", ".text", ".rodata", ".data.rel.ro", ".data", ".bss",
                                 ".tdata", ".tbss", ".gcc_except_table", ".ARM.exidx", ".ARM.extab"}) {
    if (name.starts_with(kind + '.')) return kind;
  }
  return name;
}

class Tally {
 public:
  void add_object(const Object& object, Names names) {
    if (!names.symbols.all().empty() || !names.lines.all().empty()) {
      const std::vector<Reference> references = find_references(object, names.symbols);
      // The second round reaches the strings in a table that has no name itself.
      for (int round = 0; round < 2; ++round) names.by_use = ranges_by_use(object, names, references);
    }
    for (const Section& section : object.sections) add_section(object, section, names);
    for (const binary::Symbol& symbol : object.common_symbols()) {
      const Label source = label(object.member.empty() ? "[.bss]" : object.member);
      add({label(".bss"), source, symbol_label(symbol.name), 0, static_cast<int64_t>(symbol.size), true});
    }
  }

  std::vector<Piece> finish(int64_t file_bytes) {
    for (const Piece& piece : pieces_) file_bytes -= piece.bytes;
    const Label rest = label("[headers and padding]");
    add({rest, rest, rest, file_bytes});
    return std::move(pieces_);
  }

 private:
  void add_section(const Object& object, const Section& section, const Names& names) {
    const std::string name = object.is_linked ? section.name : kind_of_section(section.name);
    const Label own = label(name);
    const Label unknown = label('[' + name + ']');
    const Label no_source = object.member.empty() ? unknown : label(object.member);
    const uint64_t end = section.address + section.size;
    for (uint64_t at = section.address; at < end;) {
      const Range range = section.loaded ? names.at(at) : Range{at, end};
      const auto size = static_cast<int64_t>(std::min(range.end, end) - at);
      add({own, range.source.empty() ? no_source : range.source,
           range.symbol.empty() ? unknown : range.symbol, section.contents.empty() ? 0 : size,
           section.is_variable ? size : 0, section.loaded || section.is_payload});
      at += static_cast<uint64_t>(size);
    }
  }

  void add(const Piece& piece) {
    if (piece.bytes == 0 && piece.ram == 0) return;
    // Equal labels have one address.
    const auto [entry, is_new] =
        index_.try_emplace({piece.section.data(), piece.source.data(), piece.symbol.data()}, pieces_.size());
    if (is_new) return pieces_.push_back(piece);
    pieces_[entry->second].bytes += piece.bytes;
    pieces_[entry->second].ram += piece.ram;
  }

  std::vector<Piece> pieces_;
  std::map<std::tuple<const void*, const void*, const void*>, size_t> index_;
};

}  // namespace

std::vector<Piece> read_pieces(const fs::path& file, const fs::path& debug_file) {
  Names separate;
  if (!debug_file.empty()) {
    binary::for_each_object(debug_file, MappedFile(debug_file).bytes(),
                            {.object = [&](const Object& object) { separate = read_names(object); }});
  }
  Tally tally;
  const MappedFile mapped(file);
  uint64_t file_bytes = mapped.bytes().size();
  const auto add = [&](const Object& object) {
    tally.add_object(object, debug_file.empty() ? read_names(object) : separate);
  };
  binary::for_each_object(file, mapped.bytes(), {.object = add, .thin_member = [&](const fs::path& member) {
                                                   file_bytes += fs::file_size(member);
                                                 }});
  return tally.finish(static_cast<int64_t>(file_bytes));
}

}  // namespace tools
