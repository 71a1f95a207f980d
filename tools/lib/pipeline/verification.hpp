// Checks that a staged package behaves like its full build.
#pragma once

#include <nlohmann/json.hpp>

#include "builder/stage.hpp"
#include "pipeline/make_package.hpp"
#include "support/error.hpp"

namespace tools::build {

// All that is needed to make the same package for another machine.
struct Plan {
  Recipe recipe;
  Recipe original;  // names the user's own sources, where `recipe` may name an annotated copy
  Kept kept;
};

class Verification {
 public:
  // Without `json`, the findings are printed as well. `scratch` is in the cache.
  Verification(const Order& order, const Plan& plan, const Staged& package, fs::path scratch, bool json);

  // The full build to compare with: the one given with --reference, or else one found or built on first use.
  const fs::path& reference();

  // Returns kDone, kCheckFailed, kBadInput or kInconclusive. The package has the same files afterwards.
  int run(const Purpose& purpose);

  [[nodiscard]] const Json& report() const { return report_; }

 private:
  int run_on_target(const Purpose& purpose);
  int run_on_host(const Purpose& purpose);
  int verify_package(const Purpose& purpose, const fs::path& package, const fs::path& full,
                     const fs::path& toolchain, Json& report) const;
  [[nodiscard]] bool can_run() const;

  const Plan& plan_;
  const Staged& package_;
  fs::path scratch_;
  fs::path reference_;
  bool json_;
  Json report_;
};

}  // namespace tools::build
