#include "annotate/annotate.hpp"

#include <clang/Frontend/FrontendAction.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "annotate/copy.hpp"
#include "annotate/parse.hpp"
#include "annotate/survey.hpp"
#include "package/publish.hpp"
#include "sources/copy.hpp"
#include "sources/stand_in.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools::annotate {
namespace {

constexpr size_t kSkipsShown = 5;

// The options that choose instruction sets beyond the architecture's own. Every x86-64 CPU has SSE2.
std::set<std::string> extensions_of(const Unit& unit) {
  const bool has_sse2 = sizeof(void*) == 8 && unit.command.find(" -m32") == std::string::npos;
  std::set<std::string> options;
  for (const std::string& word : split(unit.command, ' ')) {
    if (has_sse2 && (word == "-msse" || word == "-msse2")) continue;
    if (word.starts_with("-msse") || word.starts_with("-mssse") || word.starts_with("-mavx") ||
        word.starts_with("-march=") || word == "-mfma")
      options.insert(word);
  }
  return options;
}

// A project whose files all have the same extensions runs only on CPUs that have them, so its intrinsics are
// ordinary code. In any other, even those for SSE2 may be what an older CPU falls back on.
std::vector<bool> find_special_units(const std::vector<Unit>& units) {
  std::set<std::set<std::string>> kinds;
  for (const Unit& unit : units) kinds.insert(extensions_of(unit));
  std::vector<bool> special;
  special.reserve(units.size());
  for (const Unit& unit : units) {
    special.push_back(kinds.size() > 1 &&
                      (!extensions_of(unit).empty() || unit.command.find(" -msse") != std::string::npos));
  }
  return special;
}

// FetchContent puts a dependency's sources into _deps/NAME-src, and builds it in _deps/NAME-build.
bool is_fetched(const fs::path& file) {
  return *file.begin() == sources::kFetchedFolder && std::next(file.begin())->string().ends_with("-src");
}

// Configuring may have written files among the sources. Those get no gates, as each build writes them anew.
void spare_generated_files(Sightings& all, const fs::path& configured, const fs::path& untouched) {
  std::map<std::string, bool> is_generated;
  for (auto& [key, sighting] : all) {
    const auto [entry, is_new] = is_generated.try_emplace(key.file);
    const fs::path original = untouched / key.file;
    if (is_new && !is_fetched(key.file))
      entry->second =
          !fs::is_regular_file(original) || read_file(original) != read_file(configured / key.file);
    if (entry->second) sighting.obstacle = "the build writes its file";
  }
}

Plan plan_gates(const Project& project, const fs::path& untouched, int jobs) {
  const std::vector<Unit> units = project.units();
  const std::vector<bool> special = find_special_units(units);
  std::vector<Survey> seen(units.size());
  const std::vector<std::string> errors = parse_units(project, units, jobs, [&](size_t index) {
    return survey_action(project.source(), special[index], seen[index]);
  });
  Sightings all;
  std::vector<Skip> files;
  for (size_t index = 0; index < units.size(); ++index) {
    const Unit& unit = units[index];
    const std::string file = fs::weakly_canonical(unit.file).lexically_relative(project.source());
    // The file of a unity build only includes the project's own.
    const bool is_foreign = file.starts_with("..") && unit.file.parent_path().filename() != "Unity";
    if (!errors[index].empty()) {
      files.push_back({file.starts_with("..") ? unit.file.filename().string() : file, 0, "",
                       "Clang cannot parse it: " + errors[index]});
    } else if (is_foreign) {
      files.push_back({unit.file.filename(), 0, "", "it is generated, or lies outside the project"});
    }
    for (auto& [key, sighting] : std::exchange(seen[index].sightings, {})) {
      if (!unit.obstacle.empty()) sighting.obstacle = unit.obstacle;
      sighting.is_chosen_elsewhere = is_foreign;
      if (const auto [entry, is_new] = all.try_emplace(key, sighting); !is_new)
        entry->second.merge(std::move(sighting));
    }
  }
  spare_generated_files(all, project.source(), untouched);
  Plan plan = make_plan(project.name(), all);
  plan.map.freestanding_targets = project.freestanding_targets();
  plan.map.has_file_scope_assembly = std::ranges::any_of(seen, &Survey::has_file_scope_assembly);
  plan.skipped.insert(plan.skipped.begin(), files.begin(), files.end());
  return plan;
}

void copy_fetched_files(const Plan& plan, const fs::path& configured, const fs::path& copy) {
  for (const auto& [file, insertions] : plan.edits) {
    if (!is_fetched(file)) continue;
    create_folder((copy / file).parent_path());
    write_file(copy / file, read_file(configured / file));
  }
}

std::string skips_text(const std::vector<Skip>& skipped) {
  std::map<std::string, std::vector<const Skip*>> by_reason;
  for (const Skip& skip : skipped) by_reason[skip.reason].push_back(&skip);
  std::string text;
  for (const auto& [reason, skips] : by_reason) {
    text += fmt::format("Skipped {}, because {}\n", skips.size(), printable(reason));
    for (size_t i = 0; i < std::min(skips.size(), kSkipsShown); ++i) {
      const Skip& skip = *skips[i];
      text +=
          "  " +
          printable(skip.line == 0 ? skip.file : fmt::format("{}:{}: {}", skip.file, skip.line, skip.name)) +
          "\n";
    }
    if (skips.size() > kSkipsShown)
      text += fmt::format("  and {} more, which --json lists\n", skips.size() - kSkipsShown);
  }
  return text;
}

void report(const Options& options, const Plan& plan, size_t gates, bool json) {
  if (!json) {
    fmt::print("{}{} {}: {} in {}; {} too small for one\n", skips_text(plan.skipped),
               options.dry_run ? "Would annotate" : "Wrote",
               (options.dry_run ? options.source : options.output).string(), counted(gates, "gate"),
               counted(plan.edits.size(), "file"), counted(plan.too_small, "place"));
    return;
  }
  Json skipped = Json::array();
  for (const Skip& skip : plan.skipped)
    skipped.push_back(
        {{"file", skip.file}, {"line", skip.line}, {"name", skip.name}, {"reason", skip.reason}});
  print_json({{"ok", true},
              {"copy", options.dry_run ? Json() : Json(fs::canonical(options.output).string())},
              {"project", plan.map.project},
              {"gates", gates},
              {"files", plan.edits.size()},
              {"too_small", plan.too_small},
              {"skipped", skipped}});
}

}  // namespace

int write_gated_copy(const Options& options, bool json) {
  if (fs::exists(policy::gate_map_path(options.source)))
    fail("{} is already an annotated copy: give the original", options.source.string());
  if (!options.dry_run) check_destination(kAnnotatedCopy, options.output);
  const TemporaryFolder scratch;
  const fs::path root = fs::canonical(scratch.path());
  const fs::path copy = root / "copy";
  sources::copy_tree(options.source, copy, {options.dry_run ? root : options.output, root});
  const sources::StandIn tree(options.source, sources::Gates::kAsGiven, root);
  // Through this link, what FetchContent brings lands in the tree, and is surveyed with the rest.
  create_folder(root / "build");
  create_folder(tree.path() / sources::kFetchedFolder);
  fs::create_directory_symlink(tree.path() / sources::kFetchedFolder, root / "build/_deps");
  const Project project(tree.path(), options.cmake_dir, root / "build", options.definitions, options.source);
  const Plan plan = plan_gates(project, copy, options.jobs);
  const auto gates = static_cast<size_t>(std::ranges::count_if(plan.map.regions, &policy::Region::gated));
  if (gates == 0) fail("{}no gate can go into {}", skips_text(plan.skipped), options.source.string());
  if (!options.dry_run) {
    copy_fetched_files(plan, tree.path(), copy);
    if (!options.cmake_dir.empty()) write_file(copy / sources::kCmakeDirFile, options.cmake_dir.string());
    apply_plan(plan, copy, options.source, options.output);
    publish(kAnnotatedCopy, copy, options.output);
  }
  report(options, plan, gates, json);
  return kDone;
}

}  // namespace tools::annotate
