#include "collect/collect.hpp"

#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "collect/journal.hpp"
#include "collect/stats_files.hpp"
#include "package/environment.hpp"
#include "runner/case_folders.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

void check_options(const CollectOptions& options) {
  if ((options.models.models.empty() && options.cases.empty()) == options.command.empty())
    fail("give either models with -m or --cases, or a command after --");
  options.models.check(!options.command.empty());
  const fs::path name = options.prefix.filename();
  if (name.empty() || name == "." || name == "..") {
    fail("-o takes the start of a file name, such as {}", (options.prefix / "stats").string());
  }
}

fs::path find_collector(const fs::path& folder) {
  if (folder.empty()) return layout::collector();
  const fs::path name = "libcc_collector.so";
  for (const fs::path& candidate : {folder / name, folder / "../lib/whittle" / name}) {
    if (fs::is_regular_file(candidate)) return fs::canonical(candidate);
  }
  fail("--bindir: there is no {} in {}", name.string(), folder.string());
}

Package open_instrumented(const fs::path& chosen) {
  Package package = open_package(chosen.empty() ? layout::instrumented_package() : chosen);
  if (package.manifest && package.manifest->mode != "collect") {
    fail("{} is not instrumented, so it records nothing: build one with cc-build --mode collect",
         package.root.string());
  }
  return package;
}

Json file_names(const FileSet& files) {
  Json names = Json::array();
  for (const fs::path& file : files) names.push_back(file.string());
  return names;
}

struct Recording {
  FileSet files;
  size_t gates = 0;
};

// Reads the new files under the prefix, and adds one with the rows that reached only the journal.
Recording gather(Journal& journal, const fs::path& prefix, const FileSet& earlier) {
  const stats::Stats sent = journal.close();
  FileSet files = find_stats_files(prefix);
  std::erase_if(files, [&](const fs::path& file) { return earlier.contains(file); });
  const stats::Stats written = read_stats_files(files);
  stats::Stats missing = sent;
  std::erase_if(missing.gates, [&](const auto& entry) { return written.gates.contains(entry.first); });
  stats::Stats all = written;
  all.merge(missing);
  if (all != written && !all.gates.empty()) {
    try {
      files.insert(add_stats_file(missing, prefix));
    } catch (const Error& error) {
      throw Error(fmt::format("gates were lost: {}", error.what()), kCheckFailed);
    }
  }
  journal.check_nothing_was_lost();
  // An instrumented build names its sources as it passes a gate. Other users of ITT do not.
  return {files, all.sources.empty() ? 0 : all.gates.size()};
}

class Collection {
 public:
  Collection(const CollectOptions& options, bool json)
      : options_(options),
        json_(json),
        collector_(find_collector(options.collector_folder)),
        package_(open_instrumented(options.package)),
        folder_(fs::absolute(options.prefix).parent_path()) {
    create_folder(folder_);
    if (access(folder_.c_str(), W_OK) != 0) fail("cannot write to {}: {}", folder_.string(), errno_text());
  }

  // The stats get their name only if every model loads: a package built from the rest would be no use.
  int of_models() const {
    std::vector<Workload> workloads = prepare_workloads(options_.models, scratch_.path());
    for (const CaseFolder& test : find_cases(options_.cases))
      workloads.push_back({test.name, {test.folder / "model.onnx"}});
    const TemporaryFolder drafts(folder_);
    const fs::path draft_prefix = drafts.path() / "stats";
    Journal journal;
    const std::vector<Outcome> outcomes =
        run_jobs(package_, jobs_of(workloads),
                 {.threads = options_.models.threads, .environment = environment_for(journal, draft_prefix)},
                 scratch_.path());
    Json models = Json::array();
    std::vector<std::string> errors;
    for (size_t i = 0; i < workloads.size(); ++i) {
      try {
        models.push_back({{"name", workloads[i].name}, {"ran", check_outcome(workloads[i], outcomes[i])}});
      } catch (const Error& error) {
        errors.push_back(workloads[i].name + ": " + error.what());
      }
    }
    if (!errors.empty()) throw Error(join(errors, "\n"));
    const size_t gates = gather(journal, draft_prefix, {}).gates;
    if (gates == 0) {
      throw Error(fmt::format("nothing was recorded: no gate was passed in {}. Is it an instrumented build?",
                              package_.runtime_library().string()),
                  kCheckFailed);
    }
    const FileSet files = publish_stats_files(draft_prefix, options_.prefix);
    announce(gates, files);
    if (json_) print_json({{"ok", true}, {"files", file_names(files)}, {"gates", gates}, {"models", models}});
    return kDone;
  }

  // The command writes straight to the prefix, so what it has recorded survives even if all is killed.
  int of_command() const {
    const FileSet earlier = find_stats_files(options_.prefix);
    Process process = command_in_package(package_, options_.command, scratch_.path());
    Journal journal;
    process.environment.merge(environment_for(journal, options_.prefix));
    process.interactive = true;
    process.adopts_orphans = true;  // so that a daemon still finds the journal through its ancestors
    process.output_to_stderr = json_;
    const Exit exit = run_process(process);

    if (!exit.ok()) warn("{} {}", options_.command[0], exit.describe());
    journal.wait_for_stragglers();
    const auto [files, gates] = gather(journal, options_.prefix, earlier);
    if (gates == 0) {
      throw Error(
          fmt::format(
              "nothing was recorded: {} passed no gate of an instrumented build. It has to use the "
              "libraries or programs of {}; an application that is linked statically has to be relinked "
              "with those. --package names another instrumented build.",
              options_.command[0], package_.root.string()),
          exit.ok() ? kCheckFailed : exit.status);
    }
    announce(gates, files);
    if (json_)
      print_json(
          {{"ok", exit.ok()}, {"files", file_names(files)}, {"gates", gates}, {"status", exit.status}});
    return exit.status;
  }

 private:
  [[nodiscard]] Environment environment_for(const Journal& journal, const fs::path& prefix) const {
    Environment environment = recording_environment(collector_, prefix);
    environment["CC_COLLECT_JOURNAL"] = std::to_string(journal.key());
    return environment;
  }

  // Returns whether the model ran. Loading passes every gate, so a run adds only counts and times.
  static bool check_outcome(const Workload& workload, const Outcome& outcome) {
    const std::optional<Failure> failure = outcome.failure(workload.job);
    if (failure && (outcome.load_failure || !workload.generated())) throw Error(failure->message);
    if (!failure && !outcome.runs.empty()) return true;
    if (!failure && workload.obstacle.empty()) return false;  // a case
    warn("{} loaded but did not run, so its gates are complete but have no times: {}", workload.name,
         failure ? workload.explain(outcome, *failure) : workload.obstacle);
    return false;
  }

  // Not on stdout, which belongs to the command.
  void announce(size_t gates, const FileSet& files) const {
    note("recorded {} in {}", counted(gates, "gate"),
         files.size() == 1
             ? files.begin()->string()
             : fmt::format("{}, {}.pid*.csv", counted(files.size(), "file"), options_.prefix.string()));
  }

  const CollectOptions& options_;
  bool json_;
  fs::path collector_;
  Package package_;
  fs::path folder_;
  TemporaryFolder scratch_;
};

}  // namespace

int collect(const CollectOptions& options, bool json) {
  check_options(options);
  const Collection collection(options, json);
  return options.command.empty() ? collection.of_models() : collection.of_command();
}

}  // namespace tools
