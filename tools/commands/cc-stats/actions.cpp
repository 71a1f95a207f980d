#include "actions.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cmath>

#include "policy/evidence.hpp"
#include "stats/inputs.hpp"
#include "stats/writer.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/table.hpp"
#include "support/text.hpp"

namespace tools::statistics {
namespace {

std::string milliseconds(uint64_t nanoseconds) {
  return fmt::format("{:.3f}", static_cast<double>(nanoseconds) / 1e6);
}

Json models_json(const std::vector<Manifest::Model>& models) {
  Json list = Json::array();
  for (const Manifest::Model& model : models) {
    list.push_back({{"name", model.name}, {"sha256", model.sha256}, {"gates", flatten(model.needs).size()}});
  }
  return list;
}

// Adds what `ours` has and `theirs` lacks.
void add_difference(const stats::Stats& ours, const stats::Stats& theirs, char sign, const std::string& word,
                    Answer& answer) {
  const std::vector<Manifest::Model> models = models_of(ours);
  Json names = Json::array();
  for (const Manifest::Model& model : models) {
    if (theirs.models.contains(model.sha256)) continue;
    names.push_back(model.name);
    answer.text += fmt::format("{} model {}\n", sign, printable(model.name));
  }
  Json gates = Json::array();
  for (const auto& [gate, timing] : ours.gates) {
    if (theirs.gates.contains(gate)) continue;
    const std::vector<std::string> users = models_needing(models, gate);
    gates.push_back({{"name", gate_text(gate)}, {"models", users}});
    answer.text += printable(fmt::format("{} {}{}{}", sign, gate_text(gate), users.empty() ? "" : ", for ",
                                         join(users, ", "))) +
                   '\n';
  }
  answer.json[word + "_models"] = names;
  answer.json[word + "_gates"] = gates;
}

// Locks the file's folder, since the file itself gets replaced. That also leaves no lock file behind.
Descriptor lock_folder_of(const fs::path& file) {
  const fs::path folder = fs::weakly_canonical(fs::absolute(file)).parent_path();
  create_folder(folder);
  Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (lock.get() < 0 || flock(lock.get(), LOCK_EX) != 0)
    fail("cannot lock {}: {}", folder.string(), errno_text());
  return lock;
}

void check_nothing_is_lost(const stats::Stats& merged, const fs::path& output) {
  if (fs::is_directory(output) || MappedFile(output).bytes().starts_with('{'))
    fail("{} is not a stats file, so it is not replaced", output.string());
  const auto refuse = [&](const char* what, const std::string& example) {
    fail("{} has {} that would be lost, such as {}. Name it as an input too, or delete it", output.string(),
         what, printable(example));
  };
  const stats::Stats present = read_stats({output});
  for (const auto& [gate, timing] : present.gates) {
    if (!merged.gates.contains(gate)) refuse("gates", gate_text(gate));
  }
  for (const Manifest::Model& model : models_of(present)) {
    if (!merged.models.contains(model.sha256)) refuse("models", model.name);
  }
}

}  // namespace

Answer show(const stats::Stats& recorded) {
  const std::vector<Manifest::Model> models = models_of(recorded);
  Answer answer{"", {{"sources", Json::array()}, {"models", models_json(models)}, {"gates", Json::array()}}};
  for (const stats::Source& source : recorded.sources) {
    answer.text += printable(fmt::format("Project {}, sources {}", source.project, source.hash)) + '\n';
    answer.json["sources"].push_back({{"project", source.project}, {"hash", source.hash}});
  }
  for (const Manifest::Model& model : models) {
    answer.text += fmt::format("Model {} needs {}\n", printable(model.name),
                               counted(flatten(model.needs).size(), "gate"));
  }
  Table table{"", {"domain", "gate", "count", "total ms"}, 2};
  for (const auto& [gate, timing] : recorded.gates) {
    table.rows.push_back({gate.domain, gate.name, std::to_string(timing.count), milliseconds(timing.total)});
    answer.json["gates"].push_back({{"domain", gate.domain},
                                    {"name", gate.name},
                                    {"count", timing.count},
                                    {"total_ns", timing.total},
                                    {"min_ns", timing.min},
                                    {"max_ns", timing.max}});
  }
  answer.text += table_text(table) + counted(recorded.gates.size(), "gate") + '\n';
  return answer;
}

Answer profile(const stats::Stats& recorded) {
  std::map<stats::Gate, stats::Timing> merged;
  stats::Timing all;
  for (const auto& [gate, timing] : recorded.gates) {
    if (timing.total == 0) continue;
    merged[{gate.domain, base_name(gate.name)}].merge(timing);
    all.merge(timing);
  }
  if (merged.empty())
    fail(
        "these stats hold no times. Manifests have none, nor have annotated projects or runs that were "
        "killed");
  std::vector<std::pair<stats::Gate, stats::Timing>> rows(merged.begin(), merged.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.total; });
  Table table{"", {"operator", "total ms", "longest ms", "share"}};
  Json list = Json::array();
  for (const auto& [gate, timing] : rows) {
    const double share = static_cast<double>(timing.total) / static_cast<double>(all.total);
    table.rows.push_back({gate.name, milliseconds(timing.total), milliseconds(timing.max),
                          fmt::format("{:.1f}%", 100 * share)});
    list.push_back({{"domain", gate.domain},
                    {"name", gate.name},
                    {"total_ns", timing.total},
                    {"max_ns", timing.max},
                    {"share", share}});
  }
  return {table_text(table), {{"profile", list}}};
}

Answer nodes(const fs::path& trace) {
  using Names = std::vector<std::string>;  // of the model, the node and its operator
  std::map<Names, stats::Timing> merged;
  stats::Timing all;
  try {
    const nlohmann::json document = nlohmann::json::parse(MappedFile(trace).bytes());
    for (const nlohmann::json& event : document.at("traceEvents")) {
      const nlohmann::json& details = event.at("args");
      const auto time =
          static_cast<uint64_t>(std::llround(std::abs(details.at("own_us").get<double>()) * 1e3));
      const stats::Timing one{time, time, time, 1};
      merged[Names{details.at("model"), event.at("name"), event.at("cat")}].merge(one);
      all.merge(one);
    }
  } catch (const nlohmann::json::exception&) {
    fail("{} is not a trace that cc-collect --trace wrote", trace.string());
  }
  std::vector<std::pair<Names, stats::Timing>> rows(merged.begin(), merged.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.total; });
  Table table{"", {"model", "node", "operator", "runs", "total ms", "share"}, 3};
  Json list = Json::array();
  for (const auto& [names, timing] : rows) {
    const double share =
        static_cast<double>(timing.total) / static_cast<double>(std::max<uint64_t>(all.total, 1));
    table.rows.push_back({names[0], names[1], names[2], std::to_string(timing.count),
                          milliseconds(timing.total), fmt::format("{:.1f}%", 100 * share)});
    list.push_back({{"model", names[0]},
                    {"name", names[1]},
                    {"operator", names[2]},
                    {"runs", timing.count},
                    {"total_ns", timing.total},
                    {"share", share}});
  }
  return {table_text(table), {{"nodes", list}}};
}

Answer merge(const std::vector<fs::path>& inputs, const fs::path& output) {
  // The output may be an input too, so take the lock before reading anything.
  const Descriptor lock = lock_folder_of(output);
  const stats::Stats recorded = read_stats(inputs);
  if (fs::is_regular_file(output) || fs::is_directory(output)) check_nothing_is_lost(recorded, output);
  write_file_atomically(output, stats::csv_text(recorded));
  return {fmt::format("Wrote {}: {}, {}\n", output.string(), counted(recorded.gates.size(), "gate"),
                      counted(recorded.models.size(), "model")),
          {{"file", output.string()}, {"gates", recorded.gates.size()}, {"models", recorded.models.size()}}};
}

Answer diff(const stats::Stats& before, const stats::Stats& after) {
  Answer answer;
  add_difference(before, after, '-', "removed", answer);
  add_difference(after, before, '+', "added", answer);
  answer.json["same"] = answer.text.empty();
  if (answer.text.empty()) answer.text = "The gates and the models are the same.\n";
  return answer;
}

Answer why(const std::string& pattern, const stats::Stats& recorded) {
  const std::vector<Manifest::Model> models = models_of(recorded);
  Answer answer;
  for (const stats::Gate& gate : matching_gates(pattern, gates_of(recorded), "these stats")) {
    const std::vector<std::string> users = models_needing(models, gate);
    answer.json["gates"].push_back({{"name", gate_text(gate)}, {"models", users}});
    const std::string cause =
        users.empty() ? "no model; a program passed it, or --keep or --cases kept it" : join(users, ", ");
    answer.text += printable(gate_text(gate) + ": " + cause) + '\n';
  }
  return answer;
}

Answer cuts(const fs::path& copy, const policy::Rules& rules, const std::vector<fs::path>& inputs) {
  const std::vector<fs::path> files = stats::find_files(inputs);
  const policy::Policy chosen(policy::read_gate_map(copy), with_inherited_policy(rules, files));
  const policy::Evidence evidence = weigh_evidence(chosen, files);
  return {evidence_text(evidence, chosen.map()), evidence_json(evidence, chosen.map())};
}

}  // namespace tools::statistics
