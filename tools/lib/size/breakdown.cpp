#include "size/breakdown.hpp"

#include <algorithm>
#include <ranges>

#include "size/gate_costs.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

Label label_of(const Piece& piece, const std::string& by) {
  if (by == "section") return piece.section;
  if (by == "symbol") return piece.symbol;
  if (by == "source" || piece.source.starts_with('[')) return piece.source;
  const size_t slash = piece.source.rfind('/');
  return slash == Label::npos ? "." : piece.source.substr(0, slash);
}

std::string reversed(const std::string& text) { return {text.rbegin(), text.rend()}; }

}  // namespace

void check_breakdown_name(const std::string& by) {
  const std::vector<std::string> names = {"file", "section", "folder", "source", "symbol", "gate", "model"};
  if (std::ranges::find(names, by) == names.end())
    fail("--by is '{}', but must be one of {}", by, join(names, ", "));
}

int64_t bytes_of(const Piece& piece, const Measure& measure) {
  if (measure == kRam) return piece.ram;
  return measure == kSections && !piece.loaded ? 0 : piece.bytes;
}

Sums add_up(const Subject& subject, const std::string& by, const Measure& measure) {
  Sums sums;
  for (const File& file : subject.files) {
    if (!file.counts) continue;
    if (by == "file") {
      sums[file.name] += file.sizes.*measure.bytes;
      continue;
    }
    for (const Piece& piece : file.pieces) {
      if (const int64_t bytes = bytes_of(piece, measure)) sums[std::string(label_of(piece, by))] += bytes;
    }
  }
  return sums;
}

std::map<std::string, std::string> moved_sources(const Sums& before, const Sums& after) {
  // Spelled backwards, the paths that end most alike are neighbours.
  std::set<std::string> new_ones;
  for (const auto& [name, bytes] : after) {
    if (!before.contains(name)) new_ones.insert(reversed('/' + name));
  }
  std::vector<std::tuple<ptrdiff_t, std::string, std::string>> candidates;
  for (const auto& [name, bytes] : before) {
    if (after.contains(name)) continue;
    const std::string backwards = reversed('/' + name);
    auto next = new_ones.lower_bound(backwards);
    if (next != new_ones.begin()) --next;
    for (int tried = 0; tried < 2 && next != new_ones.end(); ++tried, ++next) {
      const auto shared_parts =
          std::count(backwards.begin(), std::ranges::mismatch(backwards, *next).in1, '/');
      if (shared_parts > 0) candidates.emplace_back(-shared_parts, name, reversed(*next).substr(1));
    }
  }
  std::ranges::sort(candidates);
  std::map<std::string, std::string> moved;
  std::set<std::string> taken;
  for (const auto& [unlikeness, from, to] : candidates) {
    if (!moved.contains(from) && taken.insert(to).second) moved[from] = to;
  }
  return moved;
}

std::vector<Share> side_by_side(const Sums& before, const Sums& after) {
  std::vector<Share> rows;
  for (const auto& [name, bytes] : after) {
    const auto earlier = before.find(name);
    rows.push_back({name, bytes, earlier == before.end() ? 0 : earlier->second});
  }
  for (const auto& [name, bytes] : before) {
    if (!after.contains(name)) rows.push_back({name, 0, bytes});
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const Share& row) { return std::pair(std::abs(row.growth()), row.bytes); });
  return rows;
}

Breakdown break_down(const Subject& subject, const Subject* reference, const std::string& by,
                     const Measure& measure) {
  if (by == "gate" || by == "model") {
    if (measure == kRam) fail("--by {} does not go with --measure ram", by);
    std::vector<Share> rows = by == "gate" ? gate_costs(subject) : model_costs(subject);
    if (measure != kSections)
      rows.push_back({"[not loaded]", subject.total().file - subject.total().sections});
    std::ranges::stable_sort(rows, std::greater(), &Share::bytes);
    return {by, measure == kSections ? kSections : kFile, false, rows};
  }
  const Measure& shown = measure == kCompressed && by != "file" ? kFile : measure;
  const Sums before = reference == nullptr ? Sums() : add_up(*reference, by, shown);
  return {by, shown, reference != nullptr, side_by_side(before, add_up(subject, by, shown))};
}

}  // namespace tools::size
