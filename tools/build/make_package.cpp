#include "build/make_package.hpp"

#include <nlohmann/json.hpp>

#include "build/annotated.hpp"
#include "build/debug_files.hpp"
#include "build/describe.hpp"
#include "build/keep.hpp"
#include "elf/elf_file.hpp"
#include "package/publish.hpp"
#include "package/rebuild.hpp"
#include "package/toolchains.hpp"
#include "runner/peer.hpp"
#include "stats/inputs.hpp"
#include "stats/reader.hpp"
#include "stats/writer.hpp"
#include "support/error.hpp"
#include "support/layout.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

using Files = std::vector<fs::path>;

void check_usage(const Order& order, const Recipe& recipe) {
  const Workload& workload = order.workload;
  const bool has_selection = !order.stats.empty() || !workload.empty() || !order.rules.keep.empty();
  if (recipe.mode == "on" && !has_selection) {
    fail("no stats were given. Name stats from cc-collect, a model with -m, or a command after --");
  }
  if (recipe.mode != "on" && (has_selection || !order.rules.policy.empty())) {
    fail("--mode {} keeps every gate, so it takes no stats, -m, --cases, --keep, --policy or command",
         recipe.mode);
  }
  if (order.unoptimized && (recipe.mode != "on" || recipe.gating != Gating::kByHand))
    fail("--unoptimized is for a minimized runtime");
  if ((workload.models.empty() && !(workload.inputs.empty() && workload.shapes.empty())) ||
      (workload.empty() && !order.reference.empty())) {
    fail("-i, --shape and --reference need a model, given with -m");
  }
  if (recipe.gating == Gating::kByHand && !order.rules.policy.empty()) {
    fail(
        "--policy is for projects that cc-annotate gates; one with gates of its own keeps exactly those of "
        "the stats");
  }
  if (recipe.gating == Gating::kNone && recipe.mode != "off" && workload.command.empty()) {
    fail(
        "{} has no gates: its CMake files never call cc_selective_build(). Make a gated copy with "
        "cc-annotate, or give a "
        "workload after --",
        recipe.source.string());
  }
  static_cast<void>(order.rules.name());
  order.archives.check();
  if (!workload.peer) return;
  if (workload.models.empty() && workload.cases.empty())
    fail("--peer needs models, given with -m or --cases");
  find_peer(*workload.peer);  // so that a missing one is known before the build
}

// The stats that a package is built from.
struct Selection {
  Files files;
  Files for_cases;
};

Selection select_with(const Order& order, const Recipe& recipe, const fs::path& instrumented,
                      const fs::path& scratch) {
  const Package package = open_package(instrumented);
  const Manifest manifest = package.manifest.value_or(Manifest());
  Selection selection;
  if (!order.rules.keep.empty() && recipe.gating == Gating::kByHand) {
    write_file(scratch / "keep.csv", stats_text(kept_gates(order.rules.keep, package, recipe.source),
                                                {manifest.project, manifest.sources}));
    selection.files = {scratch / "keep.csv"};
  }
  const auto add = [&](const Files& files) {
    selection.files.insert(selection.files.end(), files.begin(), files.end());
  };
  add(collect(order.workload.model_options(), instrumented, scratch / "models"));
  add(collect(order.workload.trailing_command(), instrumented, scratch / "command"));
  if (const Files files = collect(order.workload.case_options(), instrumented, scratch / "cases");
      !files.empty()) {
    stats::Stats recorded = read_stats(files);
    recorded.models.clear();  // they are not the user's models
    write_file(scratch / "cases.csv", stats::csv_text(recorded));
    selection.for_cases = {scratch / "cases.csv"};
  }
  return selection;
}

// Other sources than the installed ones need their own instrumented build, for this machine.
Selection select(const Order& order, const Recipe& recipe, const fs::path& scratch) {
  if (order.workload.empty() && (order.rules.keep.empty() || recipe.gating != Gating::kByHand)) return {};
  if (order.recipe.source.empty()) return select_with(order, recipe, layout::instrumented_package(), scratch);
  Recipe collecting;
  collecting.mode = "collect";
  collecting.source = recipe.source;
  collecting =
      complete_recipe(collecting, recipe.toolchain.empty() ? order.definitions : std::vector<std::string>());
  note("building an instrumented {}", order.recipe.source.string());
  BuildFolder folder(collecting);
  const Built built = folder.build({});
  write_manifest(built.package, describe(collecting, built));
  return select_with(order, recipe, built.package, scratch);
}

// Adds `file`, in which the unoptimized gates of the others are gates.
void keep_unoptimized(Files& files, const fs::path& file) {
  if (files.empty()) return;
  // The build warns of what is wrong with them.
  stats::Stats recorded = stats::read_all(files, [](const std::string&) {});
  recorded.keep_unoptimized();
  write_file(file, stats::csv_text(recorded));
  files.push_back(file);
}

int64_t section_bytes(const Built& built) {
  int64_t bytes = 0;
  for (const Binary& binary : find_binaries(built.package)) {
    if (binary.kind != BinaryKind::kStaticLibrary)
      bytes += read_elf(built.package / binary.path).section_bytes;
  }
  return bytes;
}

class Maker {
 public:
  Maker(const Order& order, Recipe recipe, bool json)
      : order_(order), recipe_(std::move(recipe)), json_(json) {}

  int make(const Selection& selection) {
    BuildFolder folder(recipe_);
    note("building {}; the log is {}", order_.output.string(), folder.log_file().string());
    report_["log"] = folder.log_file().string();
    const Built built = recipe_.gating == Gating::kAnnotated && recipe_.mode == "on"
                            ? build_with_policy(folder, selection)
                            : build_from_stats(folder, selection);
    add_debug_files(built);
    write_manifest(built.package, manifest_);
    remember_sources(manifest_.sources, recipe_.source);

    // Verified before it is published, so that a faulty package never replaces a good one.
    const Package package = open_package(built.package);
    verify_if_possible(package);
    if (status_ == kDone) {
      deliver(package);
    } else {
      note("{} was not written, because the package did not pass cc-verify. Until the next build it is in {}",
           order_.output.string(), built.package.string());
    }
    report_.update({{"ok", status_ == kDone},
                    {"mode", manifest_.mode},
                    {"target", manifest_.target},
                    {"isa", manifest_.isa},
                    {"gates", flatten(manifest_.gates).size()},
                    {"sizes", manifest_.sizes}});
    if (json_) print_json(report_);
    return status_;
  }

 private:
  Built build_from_stats(BuildFolder& folder, const Selection& selection) {
    const bool measures_cases = !selection.for_cases.empty() && !selection.files.empty();
    const int64_t without_cases = measures_cases ? section_bytes(folder.build(selection.files)) : 0;
    Files files = selection.files;
    files.insert(files.end(), selection.for_cases.begin(), selection.for_cases.end());
    Built built = folder.build(files);
    manifest_ = describe(recipe_, built);
    if (measures_cases) {
      const int64_t added = section_bytes(built) - without_cases;
      report_["bytes_for_cases"] = added;
      remarks_ = fmt::format("The cases added {} bytes of code and data.\n", with_commas(added));
    }
    return built;
  }

  Built build_with_policy(BuildFolder& folder, const Selection& selection) {
    const Cuts cuts = choose_cuts(recipe_.source, order_.rules, selection.files);
    write_file_if_changed(folder.cuts_header(), cuts.header());
    Built built = folder.build({});
    manifest_ = describe(recipe_, built);
    manifest_.policy = order_.rules.name();
    manifest_.gates = cuts.roots();
    report_["cuts"] = evidence_json(cuts.evidence, cuts.map);
    remarks_ = evidence_text(cuts.evidence, cuts.map);
    return built;
  }

  void record(const char* step, const Verdict& verdict) {
    status_ = verdict.status;
    if (json_) report_[step] = Json::parse(verdict.json);
  }

  void verify_if_possible(const Package& package) {
    Workload workload = order_.workload;
    if (!package.runs_here() && !workload.empty()) {
      const std::vector<std::string> emulator =
          recipe_.toolchain.empty() ? std::vector<std::string>() : emulator_of(recipe_.toolchain);
      const bool emulated = !emulator.empty() && !find_program(emulator.front()).empty();
      if (!emulated && workload.peer) {
        fail("--peer cannot be honoured, because code for {} cannot run here", manifest_.target);
      }
      if (!emulated || !workload.command.empty()) {
        warn("{} is not verified, because code for {} cannot run here",
             emulated ? "the command" : "the package", manifest_.target);
      }
      workload.command.clear();
      if (!emulated) return;
    }
    if (!workload.empty()) record("verify", verify(workload, package.root, order_.reference, json_));
  }

  void deliver(const Package& package) {
    const std::vector<std::string> archives = write_archives(package, order_.archives);
    publish(kPackage, package.root, order_.output);
    report_["package"] = fs::canonical(order_.output).string();
    report_["archives"] = archives;
    const bool compares = report_needs_full_build();
    if (!json_) print_summary(archives, !compares);
    if (compares) record("size", compare_sizes(order_.output, order_.reference, json_));
  }

  [[nodiscard]] bool report_needs_full_build() const {
    return !order_.workload.models.empty() || !order_.workload.command.empty();
  }

  void print_summary(const std::vector<std::string>& archives, bool with_sizes) const {
    const std::string contents = manifest_.mode == "on"    ? counted(flatten(manifest_.gates).size(), "gate")
                                 : manifest_.mode == "off" ? "full build"
                                                           : "instrumented build";
    fmt::print("{}Wrote {}: {}, {}, {}\n", remarks_, order_.output.string(), manifest_.project, contents,
               manifest_.target);
    const auto print_file = [&](const std::string& file) {
      fmt::print("{:>12} bytes  {}\n", with_commas(static_cast<int64_t>(fs::file_size(order_.output / file))),
                 file);
    };
    for (const auto& [file, bytes] : manifest_.sizes) {
      if (with_sizes) print_file(file);
    }
    for (const std::string& file : archives) print_file(file);
  }

  const Order& order_;
  Recipe recipe_;
  bool json_;
  Manifest manifest_;
  Json report_ = {{"ok", false}, {"package", nullptr}};
  std::string remarks_;
  int status_ = kDone;
};

}  // namespace

int make_package(const Order& order, bool json) {
  Recipe recipe = complete_recipe(order.recipe, order.definitions);
  check_usage(order, recipe);
  check_destination(kPackage, order.output);
  const Files given = order.stats.empty() ? Files() : stats::find_files(order.stats);
  if (recipe.gating == Gating::kNone && recipe.mode == "on") {
    recipe.source = fs::canonical(annotate_into_cache(recipe));
    recipe.gating = Gating::kAnnotated;
  }
  const TemporaryFolder scratch;
  Selection selection = select(order, recipe, scratch.path());
  selection.files.insert(selection.files.begin(), given.begin(), given.end());
  if (order.unoptimized) {
    keep_unoptimized(selection.files, scratch.path() / "unoptimized.csv");
    keep_unoptimized(selection.for_cases, scratch.path() / "unoptimized-cases.csv");
  }
  return Maker(order, recipe, json).make(selection);
}

}  // namespace tools::build
