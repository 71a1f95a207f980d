#include "actions.hpp"
#include "support/command_line.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tools::statistics {
namespace {

struct Options {
  std::string action;
  std::vector<fs::path> arguments;
  fs::path output;
  bool profile = false;
  policy::Rules rules;
};

void check_usage(const Options& options) {
  const std::string& action = options.action;
  if (options.profile && action != "show") fail("--profile goes with show");
  if (options.output.empty() == (action == "merge"))
    fail("merge needs -o FILE, and no other action takes it");
  if (action != "cuts" && !(options.rules.policy.empty() && options.rules.keep.empty()))
    fail("--policy and --keep go with cuts");
  if (action == "diff" && options.arguments.size() != 2)
    fail("diff takes two arguments: the old stats and the new. Quote a glob");
  if (action == "nodes" && options.arguments.size() != 1) fail("nodes takes one file of cc-collect --trace");
  if (action == "why" && options.arguments.size() < 2)
    fail("why takes a gate's name or pattern, and then stats or a package");
  if (action == "cuts" && options.arguments.size() < 2)
    fail("cuts takes a copy from cc-annotate, and then its stats");
}

Answer answer(const Options& options) {
  check_usage(options);
  const std::vector<fs::path>& all = options.arguments;
  const auto after_first = [&] { return std::vector(all.begin() + 1, all.end()); };
  if (options.action == "show") return options.profile ? profile(read_stats(all)) : show(read_stats(all));
  if (options.action == "nodes") return nodes(all[0]);
  if (options.action == "merge") return merge(all, options.output);
  if (options.action == "diff") return diff(read_stats({all[0]}), read_stats({all[1]}));
  if (options.action == "why") return why(all[0], read_stats(after_first()));
  if (options.action == "cuts") return cuts(all[0], options.rules, after_first());
  fail("the action is '{}', and must be show, nodes, merge, diff, why or cuts", options.action);
}

}  // namespace
}  // namespace tools::statistics

int main(int argc, char** argv) {
  using namespace tools;
  statistics::Options options;
  CommandLine cli("cc-stats",
                  "Reads stats and packages: what ran, the union, what changed, which model needs a gate.",
                  {"cc-stats show stats --profile", "cc-stats merge 'run.pid*.csv' -o all.csv",
                   "cc-stats diff old-pkg new-pkg", "cc-stats why 'Conv*' pkg",
                   "cc-stats cuts annotated-copy stats --policy aggressive"});
  cli.option("ACTION", "", options.action, "show, nodes, merge, diff, why or cuts");
  cli.require("ACTION");
  cli.option("STATS", "", options.arguments,
             "Stats files, folders, globs, packages or manifests. why takes a gate first, cuts a copy, and "
             "nodes a trace");
  cli.option("-o,--output", "FILE", options.output, "Where merge writes");
  cli.flag("--profile", options.profile, "Makes show give the time of each operator");
  cli.option("--policy", "POLICY", options.rules.policy,
             "For cuts: none (the default), careful or aggressive");
  cli.option("--keep", "PATTERN", options.rules.keep, "For cuts: a gate, function or file to keep; repeats");
  return cli.run(argc, argv, [&] {
    const statistics::Answer result = answer(options);
    Json report = {{"ok", true}};
    report.update(result.json);
    fmt::print("{}", cli.json() ? json_text(report) : result.text);
    return kDone;
  });
}
