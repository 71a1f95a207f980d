// What a policy does with some stats, and how far its result can be trusted.
#pragma once

#include "policy/policy.hpp"
#include "support/report.hpp"

namespace tools::policy {

// A workload that would have reached a cut gate if only the other workloads had been collected.
struct Miss {
  std::string workload;
  uint32_t gate;
};

// What another policy would cut.
struct Saving {
  std::string policy;
  size_t gates;
  double share;   // of the project's code
  size_t misses;  // how many workloads would be a Miss
};

struct Evidence {
  Marks roots;
  std::vector<uint32_t> cuts;
  std::vector<Cut> largest;
  // Gates that stay only in case a new input needs them, and are large enough to be compiled for size.
  std::vector<uint32_t> rare;
  std::map<Reason, int64_t> kept;  // the bytes of unreached code that each rule kept
  std::vector<uint32_t> changed;
  size_t workloads = 0;
  std::vector<Miss> misses;
  std::vector<Saving> savings;  // only for the policy none
};

// If the rules name no policy, uses the safest policy of any manifest among the stats.
Rules with_inherited_policy(Rules rules, const std::vector<std::filesystem::path>& stats_files);

// Stats files with the same prefix count as one workload; if all files share a prefix, each process counts as
// one. Warns of changed functions and unknown gates. Throws Error if the stats have no gate of the project.
Evidence weigh_evidence(const Policy& policy, const std::vector<std::filesystem::path>& stats_files);

std::string evidence_text(const Evidence& evidence, const GateMap& map);
Json evidence_json(const Evidence& evidence, const GateMap& map);

}  // namespace tools::policy
