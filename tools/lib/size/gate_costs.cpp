#include "size/gate_costs.hpp"

#include <ranges>

#include "builder/rebuild.hpp"
#include "package/recipes.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/report.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

Manifest minimized_manifest(const Subject& subject) {
  const bool is_one_package = subject.roots.size() == 1 && !subject.packages.empty();
  const std::optional<Manifest> manifest = is_one_package ? subject.packages[0].manifest : std::nullopt;
  if (!manifest || manifest->gates.empty())
    fail("--by gate and --by model need one minimized package from cc-build");
  return *manifest;
}

class Scales {
 public:
  explicit Scales(const Subject& subject)
      : subject_(subject), manifest_(minimized_manifest(subject)), all_(flatten(manifest_.gates)) {
    // The cache key includes the binaries' hashes, since they reflect every input of the build, even a header
    // outside the sources.
    for (const File& file : subject.files) key_ += sha256_of_file(file.path);
    key_ += recipe_key(manifest_) + manifest_.policy;
  }

  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  [[nodiscard]] const Gates& all() const { return all_; }

  // The section bytes of a package with these gates.
  [[nodiscard]] int64_t weigh(Gates gates, const std::string& without) const {
    if (gates == all_) return subject_.total().sections;
    // A build refuses empty stats.
    if (gates.empty()) gates.insert({all_.begin()->domain, "(no gate)"});
    const std::string stats = stats_text(gates, {manifest_.project, manifest_.sources});
    const fs::path known = layout::cache() / "sizes" / sha256(key_ + stats);
    if (fs::exists(known)) {
      if (const std::optional<int64_t> bytes = parse_number<int64_t>(read_file(known))) return *bytes;
    }
    note("building without {}", printable(without));
    const int64_t bytes = build(stats);
    write_file_atomically(known, std::to_string(bytes));
    return bytes;
  }

  // Appends a row named `rest`, so that the rows add up to the sections.
  [[nodiscard]] std::vector<Share> completed(std::vector<Share> rows, const std::string& rest) const {
    int64_t bytes = subject_.total().sections;
    for (const Share& row : rows) bytes -= row.bytes;
    rows.push_back({rest, bytes});
    return rows;
  }

 private:
  [[nodiscard]] int64_t build(const std::string& stats) const {
    const TemporaryFolder scratch(layout::cache() / "builds");
    write_file(scratch.path() / "stats.csv", stats);
    try {
      Rebuild(subject_.packages[0]).run({scratch.path() / "stats.csv"}, scratch.path() / "package");
    } catch (const Error& error) {
      fail("cannot build {} again to measure its parts: {}", subject_.roots[0].string(), error.what());
    }
    return measure({scratch.path() / "package"}).total().sections;
  }

  const Subject& subject_;
  Manifest manifest_;
  Gates all_;
  std::string key_;
};

}  // namespace

std::vector<Share> gate_costs(const Subject& subject) {
  const Scales scales(subject);
  Gates left = scales.all();
  int64_t before = subject.total().sections;
  std::vector<Share> rows;
  for (const stats::Gate& gate : scales.all() | std::views::reverse) {
    left.erase(gate);
    const int64_t after =
        scales.weigh(left, fmt::format("{} ({} of {})", gate.name, rows.size() + 1, scales.all().size()));
    rows.push_back({gate_text(gate), before - after});
    before = after;
  }
  return scales.completed(rows, "[core]");
}

std::vector<Share> model_costs(const Subject& subject) {
  const Scales scales(subject);
  const std::vector<Manifest::Model>& models = scales.manifest().models;
  if (models.empty()) fail("--by model: the manifest of {} names no model", subject.roots[0].string());
  std::vector<Share> rows;
  for (const Manifest::Model& model : models) {
    Gates left = scales.all();
    for (const stats::Gate& gate : flatten(model.needs)) {
      if (models_needing(models, gate).size() == 1) left.erase(gate);
    }
    rows.push_back({model.name, subject.total().sections - scales.weigh(left, model.name)});
  }
  return scales.completed(rows, "[shared]");
}

}  // namespace tools::size
