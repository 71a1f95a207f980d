// Whether a staged package does what its full build does.
#pragma once

#include <nlohmann/json.hpp>

#include "build/make_package.hpp"
#include "build/stage.hpp"
#include "support/error.hpp"

namespace tools::build {

// All that is needed to make the same package for another machine.
struct Plan {
  Recipe recipe;
  Recipe original;  // with the user's own sources, where `recipe` has a copy with gates
  Kept kept;
};

class Verification {
 public:
  // With `json`, cc-verify's report is kept instead of printed. `scratch` is in the cache.
  Verification(const Order& order, const Plan& plan, const Staged& package, fs::path scratch, bool json);

  // The user's choice, or a full build, which is made once.
  const fs::path& reference();

  // Returns kDone, kCheckFailed, kBadInput or kInconclusive. The package has the same files afterwards.
  int run(const Workload& workload);

  [[nodiscard]] const Json& report() const { return report_; }

 private:
  int run_on_target(const Workload& workload);
  int run_on_host(const Workload& workload);
  [[nodiscard]] bool can_run() const;

  const Plan& plan_;
  const Staged& package_;
  fs::path scratch_;
  fs::path reference_;
  bool json_;
  Json report_;
};

}  // namespace tools::build
