// Says where the savings of a project without gates come from, and how they compare with static linking.
#pragma once

#include <nlohmann/json.hpp>

#include "builder/stage.hpp"

namespace tools::build {

struct Savings {
  std::string text;
  Json json;
};

// Whether the gates save enough to be worth any chance of a stop.
bool gates_pay(const Uncut& uncut, const fs::path& package);

// `full` is the full build, or empty if there is none.
Savings describe_savings(const Cuts& cuts, const Staged& package, const fs::path& full, bool has_users);

}  // namespace tools::build
