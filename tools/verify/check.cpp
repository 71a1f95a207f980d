#include "verify/check.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "compare/describe.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "verify/rates.hpp"

namespace tools {
namespace {

size_t count_passed(const Checks& checks) {
  return static_cast<size_t>(std::ranges::count_if(checks, &Check::ok));
}

void print_indented(const std::string& text) {
  fmt::print("      {}\n", replace_all(text, "\n", "\n      "));
}

std::string agreement(const Check& check) {
  if (!check.tolerance) return "bit for bit";
  return fmt::format("within rtol {:g} and atol {:g}", check.tolerance->relative, check.tolerance->absolute);
}

void print_check(const Check& check) {
  std::string line = printable(check.name);
  if (!check.isa.empty()) line += fmt::format(" ({})", check.isa);
  if (!check.inputs.empty()) line += " on " + check.inputs;
  if (check.ok())
    line += check.compared.empty() ? ": the package has all that it needs"
                                   : fmt::format(": {} the same, {}", check.compared, agreement(check));
  fmt::print("{}  {}\n", check.ok() ? "PASS" : "FAIL", line);
  for (const std::string& error : check.errors) print_indented(error);
  for (const Difference& difference : check.differences) print_indented(difference_text(difference));
}

Json check_json(const Check& check) {
  Json json = {{"kind", check.kind}, {"name", check.name}, {"ok", check.ok()}};
  if (!check.isa.empty()) json["isa"] = check.isa;
  if (!check.inputs.empty()) json["inputs"] = check.inputs;
  if (check.tolerance)
    json["tolerance"] = {{"rtol", check.tolerance->relative}, {"atol", check.tolerance->absolute}};
  json["errors"] = check.errors;
  json["differences"] = Json::array();
  for (const Difference& difference : check.differences)
    json["differences"].push_back(difference_json(difference));
  return json;
}

}  // namespace

int exit_status(const Checks& checks) {
  if (std::ranges::any_of(checks, &Check::bad_input)) return kBadInput;
  return count_passed(checks) == checks.size() ? kDone : kCheckFailed;
}

void print_checks(const Checks& checks) {
  for (const Check& check : checks) print_check(check);
  fmt::print("{}", rates_text(checks));
  const size_t passed = count_passed(checks);
  fmt::print("{}: {} of {} passed\n", passed == checks.size() ? "Verified" : "Not verified", passed,
             counted(checks.size(), "check"));
}

void print_checks_json(const Checks& checks, const std::filesystem::path& package,
                       const std::filesystem::path& reference) {
  const size_t passed = count_passed(checks);
  Json report = {{"ok", passed == checks.size()}, {"package", package.string()}};
  if (!reference.empty()) report["reference"] = reference.string();
  report["passed"] = passed;
  report["failed"] = checks.size() - passed;
  if (const Json rates = rates_json(checks); !rates.is_null()) report["rates"] = rates;
  report["checks"] = Json::array();
  for (const Check& check : checks) report["checks"].push_back(check_json(check));
  print_json(report);
}

}  // namespace tools
