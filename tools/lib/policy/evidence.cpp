#include "policy/evidence.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/table.hpp"
#include "support/text.hpp"

namespace tools::policy {
namespace {

constexpr size_t kMostListed = 10;

// Below this, the call that marks code as rare costs more than compiling it for size saves.
constexpr int64_t kSmallestRare = 150;

const char* name_of(Reason reason) {
  static const std::map<Reason, const char*> kNames = {
      {Reason::kCpuVariant, "for other CPUs"},     {Reason::kDestructor, "destructors"},
      {Reason::kSignalHandler, "signal handlers"}, {Reason::kCatchBlock, "catch blocks"},
      {Reason::kWriter, "writes files"},           {Reason::kErrorPath, "error paths"},
      {Reason::kLikelyCase, "likely cases"},       {Reason::kSmall, "too small to pay"}};
  return kNames.at(reason);
}

using Workloads = std::map<std::string, std::set<uint32_t>>;

// Shortens PREFIX.pid-N-2.csv to PREFIX.pid-N, since each library of a process writes a file of its own.
std::string process_of(const fs::path& file) {
  const std::string name = file.string();
  const size_t mark = name.rfind(".pid-");
  return mark == std::string::npos ? name : name.substr(0, name.find_first_of("-.", mark + 5));
}

Workloads grouped(const Workloads& processes) {
  Workloads by_prefix;
  for (const auto& [name, gates] : processes)
    by_prefix[name.substr(0, name.rfind(".pid-"))].insert(gates.begin(), gates.end());
  return by_prefix.size() > 1 ? by_prefix : processes;
}

std::vector<Miss> leave_one_out(const Policy& policy, const Workloads& workloads, const Marks& roots) {
  if (workloads.size() < 2) return {};
  std::vector<size_t> users(roots.size());
  for (const auto& [name, gates] : workloads) {
    for (const uint32_t gate : gates) ++users[gate];
  }
  std::vector<Miss> misses;
  for (const auto& [name, gates] : workloads) {
    std::vector<uint32_t> own;
    std::ranges::copy_if(gates, std::back_inserter(own),
                         [&](uint32_t gate) { return users[gate] == 1 && !policy.kept_by_rule()[gate]; });
    if (own.empty()) continue;
    Marks others = roots;
    for (const uint32_t gate : own) others[gate] = false;
    const Reasons stays = policy.decide(others);
    const auto cut = std::ranges::find(own, Reason::kCut, [&](uint32_t gate) { return stays[gate]; });
    if (cut != own.end()) misses.push_back({name, *cut});
  }
  return misses;
}

size_t count_gates(const GateMap& map) {
  return static_cast<size_t>(std::ranges::count_if(map.regions, &Region::gated));
}

void account_for_rules(const Policy& policy, const Reasons& stays, Evidence& evidence) {
  for (uint32_t index = 0; index < stays.size(); ++index) {
    if (stays[index] <= Reason::kReached || policy.bytes(index) == 0) continue;
    evidence.kept[stays[index]] += policy.bytes(index);
    if (stays[index] >= Reason::kErrorPath && policy.map().regions[index].gated &&
        policy.bytes(index) >= kSmallestRare)
      evidence.rare.push_back(index);
  }
}

// Counts only the code directly behind the gates, and not the tables and small functions that go with it.
Saving saving_of(const Policy& policy, const Workloads& workloads, const Marks& roots) {
  const std::vector<uint32_t> cuts = policy.cuts(policy.decide(roots));
  int64_t all = 0;
  int64_t cut = 0;
  for (uint32_t index = 0; index < roots.size(); ++index) all += policy.bytes(index);
  for (const uint32_t gate : cuts) cut += policy.bytes(gate);
  return {policy.name(), cuts.size(),
          static_cast<double>(cut) / static_cast<double>(std::max<int64_t>(all, 1)),
          leave_one_out(policy, workloads, roots).size()};
}

// Laplace's rule of succession, by which a few workloads without a miss do not yet mean that none will come.
double stop_rate(size_t misses, size_t workloads) {
  return static_cast<double>(misses + 1) / static_cast<double>(workloads + 2);
}

std::string stop_rate_text(size_t misses, size_t workloads) {
  return fmt::format("an estimated {:.1f}% of new ones stop", 100 * stop_rate(misses, workloads));
}

Json stop_rate_json(size_t misses, size_t workloads) {
  return workloads < 2 ? Json() : Json(stop_rate(misses, workloads));
}

std::string savings_text(const Evidence& evidence, const GateMap& map) {
  std::string text =
      "No gate is cut. Other policies cut more, and the package stops if it reaches what they cut:\n";
  for (const Saving& saving : evidence.savings) {
    text += fmt::format("  --policy {} would cut {} of {}, about {:.0f}% of the code", saving.policy,
                        with_commas(static_cast<int64_t>(saving.gates)), counted(count_gates(map), "gate"),
                        100 * saving.share);
    if (evidence.workloads > 1 && saving.gates != 0) {
      text += fmt::format("; judged by {}, {}", counted(evidence.workloads, "workload"),
                          stop_rate_text(saving.misses, evidence.workloads));
    }
    text += '\n';
  }
  return text;
}

}  // namespace

Rules with_inherited_policy(Rules rules, const std::vector<fs::path>& stats_files) {
  if (!rules.policy.empty()) return rules;
  std::set<std::string> earlier;
  for (const fs::path& file : stats_files) {
    if (file.extension() != ".json") continue;
    const std::string policy = read_manifest(file).policy;
    earlier.insert(policy.empty() ? kCareful : policy);  // a manifest without a policy was built as careful
  }
  const auto* const safest =
      std::ranges::find_if(kPolicies, [&](const char* name) { return earlier.contains(name); });
  if (safest != kPolicies.end()) rules.policy = *safest;
  return rules;
}

Evidence weigh_evidence(const Policy& policy, const std::vector<fs::path>& stats_files) {
  const GateMap& map = policy.map();
  stats::Stats all;
  Workloads processes;
  for (const fs::path& file : stats_files) {
    const stats::Stats recorded = read_stats({file});
    for (const uint32_t gate : policy.reached(recorded)) processes[process_of(file)].insert(gate);
    all.merge(recorded);
  }
  const size_t named = by_domain(gates_of(all))[map.project].size();
  if (named == 0 && !stats_files.empty()) {
    fail(
        "the stats have no gate of {}. Record some with cc-collect --package and a build of this copy from "
        "cc-build --mode collect",
        map.project);
  }
  if (const size_t unknown = named - policy.reached(all).size(); unknown != 0) {
    warn("the stats name {} that this copy lacks. If functions were renamed or moved, collect again",
         counted(unknown, "gate"));
  }
  Evidence evidence;
  evidence.changed = policy.changed(all);
  for (const uint32_t function : evidence.changed) {
    warn("{} changed since it was collected, and is kept whole", printable(map.regions[function].name));
  }
  evidence.roots = policy.roots(all);
  const Reasons stays = policy.decide(evidence.roots);
  evidence.cuts = policy.cuts(stays);
  evidence.largest = policy.outermost(stays);
  account_for_rules(policy, stays, evidence);
  evidence.largest.resize(std::min(evidence.largest.size(), kMostListed));
  const Workloads workloads = grouped(processes);
  evidence.workloads = workloads.size();
  evidence.misses = leave_one_out(policy, workloads, evidence.roots);
  if (policy.name() == kNone && !stats_files.empty()) {
    for (const char* other : {kCareful, kAggressive})
      evidence.savings.push_back(saving_of(policy.with_name(other), workloads, evidence.roots));
  }
  return evidence;
}

std::string evidence_text(const Evidence& evidence, const GateMap& map) {
  if (!evidence.savings.empty()) return savings_text(evidence, map);
  Table table{
      fmt::format("Cut {} of {}. The largest cuts:", with_commas(static_cast<int64_t>(evidence.cuts.size())),
                  counted(count_gates(map), "gate")),
      {"gate", "line", "bytes behind it"}};
  for (const Cut& cut : evidence.largest) {
    const Region& region = map.regions[cut.region];
    table.rows.push_back({region.name, std::to_string(region.line), with_commas(cut.behind)});
  }
  std::string text = evidence.cuts.empty() ? "No gate is cut.\n" : table_text(table);
  Table kept{"Unreached code that the rules kept:", {"rule", "bytes"}};
  for (const auto& [reason, bytes] : evidence.kept)
    kept.rows.push_back({name_of(reason), with_commas(bytes)});
  if (!kept.rows.empty()) text += table_text(kept);
  if (evidence.cuts.empty()) return text;
  if (evidence.workloads < 2)
    return text + "With several workloads, this would say how often a new one stops.\n";
  text += fmt::format("Left out in turn, {} of {} would have reached a cut gate: {}.\n",
                      evidence.misses.size(), counted(evidence.workloads, "workload"),
                      stop_rate_text(evidence.misses.size(), evidence.workloads));
  for (const Miss& miss : evidence.misses | std::views::take(kMostListed)) {
    text += fmt::format("  {}: {}\n", printable(miss.workload), printable(map.regions[miss.gate].name));
  }
  return text;
}

Json evidence_json(const Evidence& evidence, const GateMap& map) {
  Json json = {{"gates", count_gates(map)}, {"cut", evidence.cuts.size()},     {"largest", Json::array()},
               {"changed", Json::array()},  {"workloads", evidence.workloads}, {"misses", Json::array()}};
  for (const Cut& cut : evidence.largest) {
    const Region& region = map.regions[cut.region];
    json["largest"].push_back(
        {{"name", region.name}, {"file", region.file}, {"line", region.line}, {"behind", cut.behind}});
  }
  for (const uint32_t function : evidence.changed) json["changed"].push_back(map.regions[function].name);
  for (const Miss& miss : evidence.misses) {
    json["misses"].push_back({{"workload", miss.workload}, {"gate", map.regions[miss.gate].name}});
  }
  json["stop_rate"] = stop_rate_json(evidence.misses.size(), evidence.workloads);
  json["kept_bytes"] = Json::object();
  for (const auto& [reason, bytes] : evidence.kept) json["kept_bytes"][name_of(reason)] = bytes;
  for (const Saving& saving : evidence.savings) {
    json["would_cut"][saving.policy] = {{"gates", saving.gates},
                                        {"share", saving.share},
                                        {"stop_rate", stop_rate_json(saving.misses, evidence.workloads)}};
  }
  return json;
}

}  // namespace tools::policy
