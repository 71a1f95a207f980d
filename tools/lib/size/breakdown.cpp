#include "size/breakdown.hpp"

#include <algorithm>

#include "size/gate_costs.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

std::string label_of(const Piece& piece, const std::string& by) {
  if (by == "section") return piece.section;
  if (by == "symbol") return piece.symbol;
  if (by == "source" || piece.source.starts_with('[')) return piece.source;
  const std::filesystem::path folder = std::filesystem::path(piece.source).parent_path();
  return folder.empty() ? "." : folder.string();
}

std::vector<Share> group_pieces(const Subject& subject, const std::string& by) {
  std::map<std::string, int64_t> sums;
  for (const Library& library : subject.libraries) {
    if (!library.counts) continue;
    for (const Piece& piece : library.pieces) sums[label_of(piece, by)] += piece.bytes;
  }
  std::vector<Share> rows;
  rows.reserve(sums.size());
  for (const auto& [name, bytes] : sums) rows.push_back({name, bytes});
  return rows;
}

}  // namespace

void check_breakdown_name(const std::string& by) {
  const std::vector<std::string> names = {"section", "folder", "source", "symbol", "gate", "model"};
  if (std::ranges::find(names, by) == names.end())
    fail("--by is '{}', but must be one of {}", by, join(names, ", "));
}

Breakdown break_down(const Subject& subject, const std::string& by) {
  std::vector<Share> rows = by == "gate"    ? gate_costs(subject)
                            : by == "model" ? model_costs(subject)
                                            : group_pieces(subject, by);
  std::ranges::stable_sort(rows, std::greater(), &Share::bytes);
  return {by, rows};
}

}  // namespace tools::size
