// Puts the report into page.html as data. The page's script draws it, and sets only text.
#include <nlohmann/json.hpp>

#include "size/size_report.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

constexpr const char* kPage =
#include "page.inc"
    ;

// Each leaf is an array: a byte count, followed by the parts of its path in the treemap.
Json leaves_of(const Subject& subject, bool by_section) {
  Json leaves = Json::array();
  for (const Library& library : subject.libraries) {
    if (!library.counts) continue;
    for (const Piece& piece : library.pieces) {
      Json leaf = {piece.bytes, library.name()};
      const std::string& group = by_section ? piece.section : piece.source;
      for (const std::string& part : split(group, '/')) {
        if (!part.empty()) leaf.push_back(part);
      }
      if (piece.symbol != group) leaf.push_back(piece.symbol);
      leaves.push_back(std::move(leaf));
    }
  }
  return leaves;
}

}  // namespace

std::string report_html(const SizeReport& report) {
  Json data = report_json(report);
  data.erase("package");
  data.erase("reference");
  data["title"] = report.title;
  data["trees"] = {{"source", leaves_of(report.subject, false)},
                   {"section", leaves_of(report.subject, true)}};
  for (const Breakdown& breakdown : report.breakdowns) {
    if (breakdown.by != "gate" && breakdown.by != "model") continue;
    for (const Share& row : breakdown.rows) data["trees"][breakdown.by].push_back({row.bytes, row.name});
  }
  for (const Table& table : report.tables()) {
    data["tables"].push_back({{"title", table.title},
                              {"headings", table.headings},
                              {"labels", table.labels},
                              {"rows", table.rows}});
  }
  const std::string text = data.dump(-1, ' ', false, Json::error_handler_t::replace);
  return replace_all(kPage, "{\"report\": null}", replace_all(text, "<", "\\u003c"));
}

}  // namespace tools::size
