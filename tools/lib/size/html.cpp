// Puts the report into page.html as data. The page's script draws it, and sets only text.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "size/size_report.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

constexpr const char* kPage =
#include "page.inc"
    ;

// Each leaf is an array: its bytes, their growth, and the parts of its path as indices into `names`. The page
// adds up leaves with the same path. What was removed has no bytes, but still a growth.
class Treemaps {
 public:
  explicit Treemaps(const SizeReport& report)
      : measure_(report.measure == kCompressed ? kFile : report.measure) {
    // The tables of a change count only these bytes, and the treemap has to agree with them.
    if (report.change) measure_ = report.growth_measure == kRam ? kRam : kSections;
    const bool has_baseline = report.change && report.change->since_baseline;
    const Subject* earlier = has_baseline ? nullptr : report.earlier_build();
    has_file_view_ = std::ranges::count(report.subject.files, true, &File::counts) > 1 ||
                     (earlier != nullptr && std::ranges::count(earlier->files, true, &File::counts) > 1);
    add_build(report.subject, 1, earlier != nullptr ? 1 : 0);
    if (earlier != nullptr) add_build(*earlier, 0, -1);
    if (has_baseline) add_growth(*report.change);
    for (const Breakdown& breakdown : report.breakdowns) {
      if (breakdown.by != "gate" && breakdown.by != "model") continue;
      for (const Share& row : breakdown.rows)
        trees_[breakdown.by].push_back({row.bytes, 0, index_of(row.name)});
    }
  }

  Json finish() {
    return {{"unit", measure_.unit}, {"names", std::move(names_)}, {"trees", std::move(trees_)}};
  }

 private:
  size_t index_of(std::string_view name) {
    const auto [entry, is_new] = indices_.try_emplace(label(name), names_.size());
    if (is_new) names_.push_back(name);
    return entry->second;
  }

  void add_leaf(const std::string& view, int64_t bytes, int64_t growth, Label path, Label inner = {}) {
    if (view == "file" && !has_file_view_) return;
    Json leaf = {bytes, growth};
    for (const std::string& part : split(path, '/')) {
      if (!part.empty()) leaf.push_back(index_of(part));
    }
    if (!inner.empty() && inner != path) leaf.push_back(index_of(inner));
    trees_[view].push_back(std::move(leaf));
  }

  void add_build(const Subject& build, int64_t bytes_factor, int64_t growth_factor) {
    for (const File& file : build.files) {
      for (const Piece& piece : file.pieces) {
        const int64_t size = bytes_of(piece, measure_);
        if (size == 0) continue;
        add_leaf("source", size * bytes_factor, size * growth_factor, piece.source, piece.symbol);
        add_leaf("section", size * bytes_factor, size * growth_factor, piece.section, piece.symbol);
        add_leaf("file", size * bytes_factor, size * growth_factor, file.name, piece.source);
      }
    }
  }

  void add_growth(const Change& change) {
    for (const char* view : {"source", "section", "file"}) {
      for (const Share& row : change.rows(view, measure_)) add_leaf(view, 0, row.growth(), row.name);
    }
  }

  Measure measure_;
  bool has_file_view_ = false;
  Json names_ = Json::array();
  std::unordered_map<Label, size_t> indices_;
  Json trees_ = {{"source", Json::array()}};
};

Json history_json(const std::vector<Moment>& history) {
  Json moments = Json::array();
  for (const Moment& moment : history) {
    moments.push_back({{"commit", moment.commit},
                       {"date", moment.date},
                       {"subject", moment.subject},
                       {"modified", moment.modified}});
    for (const Measure& measure : kMeasures) moments.back()[measure.name] = moment.sizes.*measure.bytes;
  }
  return moments;
}

}  // namespace

std::string report_html(const SizeReport& report) {
  Json whole = report_json(report);
  Json data = {{"title", report.title}, {"measure", report.growth_measure.name}};
  for (const char* key : {"ok", "inconclusive", "total", "checks", "remarks"})
    data[key] = std::move(whole[key]);
  data["history"] = history_json(report.history);
  data["maps"] = Treemaps(report).finish();
  data["tables"] = Json::array();
  for (const Table& table : report_tables(report)) {
    data["tables"].push_back({{"title", table.title},
                              {"headings", table.headings},
                              {"labels", table.labels},
                              {"rows", table.rows}});
  }
  const std::string text = data.dump(-1, ' ', false, Json::error_handler_t::replace);
  return replace_all(kPage, "{\"report\": null}", replace_all(text, "<", "\\u003c"));
}

}  // namespace tools::size
