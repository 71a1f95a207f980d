#include "verify/instruction_sets.hpp"

#include <algorithm>

#include "runner/jobs.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

[[noreturn]] void fail_for_cpu() {
  throw Error(
      "this CPU has none of the package's instruction sets. Verify it on one that has, or add baseline "
      "to --isa.",
      kInconclusive);
}

}  // namespace

std::vector<std::string> sets_with_kernels(const Package& package) {
  if (!package.manifest) return {};
  std::vector<std::string> sets = package.manifest->isa;
  for (const std::string& unused : package.manifest->isa_unused) std::erase(sets, unused);
  return sets;
}

std::vector<std::string> instruction_sets(const Package& package) {
  std::vector<std::string> sets = sets_with_kernels(package);
  const std::vector<std::string> allowed = split(environment_variable("WHITTLE_ISA"), ',');
  if (sets.empty() || allowed.empty()) return sets;
  std::erase_if(sets,
                [&](const std::string& isa) { return std::ranges::find(allowed, isa) == allowed.end(); });
  if (sets.empty()) {
    throw Error(fmt::format("WHITTLE_ISA allows only {}, but the package has kernels for {}. Unset it.",
                            join(allowed, ","), join(sets_with_kernels(package), ",")),
                kInconclusive);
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
      static std::set<std::string> told;
      if (told.insert(isa).second)
        note("not verified{}: {}", isa.empty() ? "" : " for " + isa, unsupported.message);
    }
  }
  if (checks.empty()) fail_for_cpu();
  return checks;
}

std::string best_instruction_set(const Package& package, const fs::path& scratch) {
  // A minimal model (IR version 8, opset 17) whose graph returns its input, and so needs no gate.
  using namespace std::string_view_literals;
  constexpr std::string_view kModel =
      "\x08\x08\x3a\x16\x5a\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01\x62\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01"
      "\x42\x02\x10\x11"sv;
  const Job job{scratch / "empty.onnx"};
  write_file(job.model, kModel);
  const Outcome outcome = run_jobs(package, {job}, {.isa = join(instruction_sets(package), ",")}, scratch)[0];
  if (outcome.load_failure && outcome.load_failure->code == WHITTLE_UNSUPPORTED_CPU) fail_for_cpu();
  return outcome.isa;
}

}  // namespace tools
