#include "verify/instruction_sets.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/process.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools {

std::vector<std::string> instruction_sets(const Package& package) {
  if (!package.manifest) return {};
  std::vector<std::string> sets = package.manifest->isa;
  const std::vector<std::string> allowed = split(environment_variable("WHITTLE_ISA"), ',');
  if (sets.empty() || allowed.empty()) return sets;
  std::erase_if(sets,
                [&](const std::string& isa) { return std::ranges::find(allowed, isa) == allowed.end(); });
  if (sets.empty()) {
    fail("WHITTLE_ISA allows only {}, but the package has {}", join(allowed, ","),
         join(package.manifest->isa, ","));
  }
  return sets;
}

Checks for_each_instruction_set(const Package& package,
                                const std::function<Checks(const std::string& isa)>& verify) {
  std::vector<std::string> sets = instruction_sets(package);
  if (sets.empty()) sets.emplace_back();
  Checks checks;
  for (const std::string& isa : sets) {
    try {
      std::ranges::move(verify(isa), std::back_inserter(checks));
    } catch (const UnsupportedCpu& unsupported) {
      warn("not verified{}: {}", isa.empty() ? "" : " for " + isa, unsupported.message);
    }
  }
  if (checks.empty()) throw Error("this CPU has none of the package's instruction sets", kCheckFailed);
  return checks;
}

}  // namespace tools
