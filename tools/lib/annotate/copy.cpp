#include "annotate/copy.hpp"

#include "codegen/headers.hpp"
#include "sources/copy.hpp"
#include "sources/gate_text.hpp"
#include "stats/row.hpp"
#include "stats/saved_text.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tools::annotate {
namespace {

using stats::kByteOrderMark;

std::string with_insertions(std::string_view text, const Insertions& insertions) {
  size_t done = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  std::string edited(text.substr(0, done));
  edited += sources::kPrologue;
  for (const auto& [offset, insertion] : insertions) {
    edited.append(text.substr(done, offset - done)).append(insertion);
    done = offset;
  }
  return edited.append(text.substr(done));
}

// For each region, a C string with the rows that its first hit appends to the stats.
std::string rows_text(const policy::GateMap& map) {
  const auto row = [](const std::string& domain, const std::string& name) {
    return stats::row_text(domain, name, {.count = 1});
  };
  std::string text;
  for (const policy::Region& region : map.regions) {
    std::string rows;
    if (region.gated) rows = row(map.project, region.name);
    if (region.gated && !region.hash.empty())
      rows += row("cc.body", fmt::format("{} {} {}", region.hash, map.project, region.name));
    text += codegen::c_string(rows) + ",\n";
  }
  return text;
}

}  // namespace

void apply_plan(const Plan& plan, const fs::path& copy, const fs::path& origin, const fs::path& destination) {
  for (const auto& [file, insertions] : plan.edits) {
    const std::string text = read_file(copy / file);
    const std::string edited = with_insertions(text, insertions);
    // The full build is made by removing the gates again, so that must give back the original text.
    if (sources::without_gates(edited) != text)
      fail("{} cannot be annotated, because it uses CC_AT itself", file);
    write_file(copy / file, edited);
  }
  write_file(policy::gate_map_path(copy), gate_map_text(plan.map));
  write_file(copy / sources::kGateRowsFile, rows_text(plan.map));
  fs::create_directory_symlink(fs::relative(fs::absolute(origin), fs::absolute(destination)),
                               copy / sources::kOriginLink);
}

}  // namespace tools::annotate
