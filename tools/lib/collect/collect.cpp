#include "collect/collect.hpp"

#include <unistd.h>

#include <algorithm>

#include "collect/journal.hpp"
#include "collect/stats_files.hpp"
#include "package/environment.hpp"
#include "runner/case_folders.hpp"
#include "runner/trace.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

void check_request(const CollectRequest& request) {
  if ((request.models.models.empty() && request.cases.empty()) == request.command.empty())
    fail("give either models with -m or --cases, or a command after --");
  request.models.check(!request.command.empty());
  const fs::path name = request.prefix.filename();
  if (name.empty() || name == "." || name == "..") {
    fail("-o takes the start of a file name, such as {}", (request.prefix / "stats").string());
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

Package open_instrumented(const fs::path& chosen, const std::string& api) {
  check_api_name(api);
  Package package = open_package(chosen.empty() ? layout::instrumented_package(!api.empty()) : chosen);
  if (!api.empty() && !package.stands_in()) fail("{} was built without --api {}", package.root.string(), api);
  if (package.manifest && package.manifest->mode != "collect") {
    fail("{} is not instrumented, so it records nothing: build one with cc-build --mode collect",
         package.root.string());
  }
  return package;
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
  // Only an instrumented build records its sources. Without them, the rows came from some other user of ITT.
  return {files, all.sources.empty() ? 0 : all.gates.size()};
}

class Collection {
 public:
  explicit Collection(const CollectRequest& request)
      : request_(request),
        collector_(find_collector(request.collector_folder)),
        package_(open_instrumented(request.package, request.api)),
        folder_(fs::absolute(request.prefix).parent_path()) {
    create_folder(folder_);
    if (access(folder_.c_str(), W_OK) != 0) fail("cannot write to {}: {}", folder_.string(), errno_text());
  }

  // The stats are written as drafts and published only if every model loads, since a package that lacks some
  // of the models would be useless.
  [[nodiscard]] Collected of_models() const {
    std::vector<Workload> workloads = prepare_workloads(request_.models, scratch_.path());
    for (const CaseFolder& test : find_cases(request_.cases))
      workloads.push_back({test.name, {test.folder / "model.onnx"}});
    const TemporaryFolder drafts(folder_);
    const fs::path draft_prefix = drafts.path() / "stats";
    Journal journal;
    const std::vector<Outcome> outcomes =
        run_jobs(package_, jobs_of(workloads),
                 {.threads = request_.models.threads, .environment = environment_for(journal, draft_prefix)},
                 scratch_.path());
    std::vector<Collected::Model> models;
    std::vector<std::string> errors;
    for (size_t i = 0; i < workloads.size(); ++i) {
      try {
        models.push_back({workloads[i].name, check_outcome(workloads[i], outcomes[i])});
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
    const FileSet files = publish_stats_files(draft_prefix, request_.prefix);
    announce(gates, files);
    request_.records.publish(scratch_.path());
    return {{files.begin(), files.end()}, gates, models};
  }

  // The command writes straight to the prefix, so its stats survive even if it and this process are killed.
  [[nodiscard]] Collected of_command() const {
    const FileSet earlier = find_stats_files(request_.prefix);
    Process process = command_in_package(package_, request_.command, scratch_.path());
    Journal journal;
    process.environment.merge(environment_for(journal, request_.prefix));
    process.adopts_orphans = true;  // so that a daemon still finds the journal through its ancestors
    const Exit exit = run(std::move(process));

    if (!exit.ok()) warn("{} {}", request_.command[0], exit.describe());
    journal.wait_for_stragglers();
    const auto [files, gates] = gather(journal, request_.prefix, earlier);
    const Displacement displaced = read_displacement(package_, scratch_.path());
    if (!displaced.loaded_instead.empty()) {
      throw Error("gates were missed, since " + loaded_real_one(*displaced.loaded_instead.begin()),
                  kCheckFailed);
    }
    if (gates == 0 && package_.stands_in()) {
      throw Error(fmt::format("nothing was recorded: {} loaded no model through onnxruntime's Python module "
                              "or shared library. "
                              "A program that has onnxruntime linked into it has to be linked anew.",
                              request_.command[0]),
                  exit.ok() ? kCheckFailed : exit.status);
    }
    if (gates == 0) {
      throw Error(
          fmt::format(
              "nothing was recorded: {} passed no gate of an instrumented build. It has to use the "
              "libraries or programs of {}; an application that is linked statically has to be relinked "
              "with those. --package names another instrumented build, and --api onnxruntime stands in for "
              "onnxruntime.",
              request_.command[0], package_.root.string()),
          exit.ok() ? kCheckFailed : exit.status);
    }
    announce(gates, files);
    request_.records.publish(scratch_.path());
    return {{files.begin(), files.end()}, gates, {}, exit, displaced};
  }

 private:
  [[nodiscard]] Exit run(Process process) const {
    if (request_.staging != Staging::kRehearsal) {
      process.interactive = true;
      process.output_to_stderr = request_.staging == Staging::kOutputToStderr;
      return run_process(process);
    }
    process.repeats_input = true;
    process.output_file = "/dev/null";
    const Trace trace(std::move(process), scratch_.path() / "trace", {folder_, scratch_.path()});
    if (trace.exit().ok()) trace.undo();
    return trace.exit();
  }

  [[nodiscard]] Environment environment_for(const Journal& journal, const fs::path& prefix) const {
    Environment environment = recording_environment(collector_, prefix);
    environment.merge(request_.records.environment(scratch_.path()));
    environment["CC_COLLECT_JOURNAL"] = std::to_string(journal.key());
    return environment;
  }

  // Returns whether the model ran. Loading passes every gate, so a run adds only counts and times.
  static bool check_outcome(const Workload& workload, const Outcome& outcome) {
    const std::optional<Failure> failure = outcome.failure(workload.job);
    if (failure && (outcome.load_failure || !workload.generated())) throw Error(failure->message);
    if (!failure && !outcome.runs.empty()) return true;
    if (!failure && workload.obstacle.empty()) return false;  // a test case, which is only loaded
    warn("{} loaded but did not run, so its gates are complete but have no times: {}", workload.name,
         failure ? workload.explain(outcome, *failure) : workload.obstacle);
    return false;
  }

  // Prints to stderr, because stdout belongs to the user's command.
  void announce(size_t gates, const FileSet& files) const {
    note("recorded {} in {}", counted(gates, "gate"),
         files.size() == 1
             ? files.begin()->string()
             : fmt::format("{}, {}.pid*.csv", counted(files.size(), "file"), request_.prefix.string()));
  }

  const CollectRequest& request_;
  fs::path collector_;
  Package package_;
  fs::path folder_;
  TemporaryFolder scratch_;
};

}  // namespace

Collected collect(const CollectRequest& request) {
  check_request(request);
  const Collection collection(request);
  return request.command.empty() ? collection.of_models() : collection.of_command();
}

}  // namespace tools
