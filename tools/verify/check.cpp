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

std::string in_quotes(std::vector<std::string> names) {
  for (std::string& name : names) name = "'" + printable(name) + "'";
  return join(names, ", ");
}

std::vector<std::string> all_compared_with(const Checks& checks) {
  std::vector<std::string> all;
  for (const Check& check : checks) {
    if (!check.against.empty() && std::ranges::count(all, check.against) == 0) all.push_back(check.against);
  }
  return all;
}

std::string agreement(const Check& check) {
  if (check.by_range) return "within what rounding explains";
  if (!check.tolerance) return "bit for bit";
  return fmt::format("within rtol {:g} and atol {:g}", check.tolerance->relative, check.tolerance->absolute);
}

void print_check(const Check& check) {
  std::string line = printable(check.name);
  if (!check.isa.empty()) line += fmt::format(" ({})", check.isa);
  if (!check.inputs.empty()) line += " on " + check.inputs;
  if (!check.against.empty()) line += ", against " + printable(check.against);
  if (check.ok())
    line += check.compared.empty() ? ": the package has all that it needs"
                                   : fmt::format(": {} the same, {}", check.compared, agreement(check));
  fmt::print("{}  {}\n", check.ok() ? "PASS" : "FAIL", line);
  if (!check.not_compared.empty())
    print_indented("not compared, since no two runtimes draw the same random numbers: " +
                   in_quotes(check.not_compared));
  if (!check.explained.empty()) {
    print_indented(
        fmt::format("the model enlarges rounding errors in {}, so it was cut at {} and compared in parts",
                    in_quotes(check.explained), counted(check.explained_at.size(), "inner value")));
  }
  for (const std::string& error : check.errors) print_indented(error);
  for (const Difference& difference : check.differences) print_indented(difference_text(difference));
  if (check.divergence) print_indented(check.divergence->message);
}

Json check_json(const Check& check) {
  Json json = {{"kind", check.kind}, {"name", check.name}, {"ok", check.ok()}};
  if (!check.isa.empty()) json["isa"] = check.isa;
  if (!check.inputs.empty()) json["inputs"] = check.inputs;
  if (!check.against.empty()) json["against"] = check.against;
  if (check.tolerance) json["tolerance"] = tolerance_json(*check.tolerance);
  if (check.by_range) json["by_range"] = true;
  if (!check.not_compared.empty()) json["not_compared"] = check.not_compared;
  if (!check.explained.empty())
    json["explained"] = {{"outputs", check.explained}, {"at", check.explained_at}};
  if (const std::optional<Divergence>& found = check.divergence) {
    json["divergence"] = {
        {"op", found->op}, {"node", found->node}, {"value", found->value}, {"message", found->message}};
  }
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
  const std::vector<std::string> against = all_compared_with(checks);
  if (against == std::vector<std::string>{kFullBuild} &&
      std::ranges::count(checks, "model", &Check::kind) != 0)
    fmt::print(
        "A fault that the full build shares would not show here. --peer compares with onnxruntime too.\n");
  fmt::print("{}: {} of {} passed{}\n", passed == checks.size() ? "Verified" : "Not verified", passed,
             counted(checks.size(), "check"),
             against.empty() ? "" : ", against " + printable(join(against, " and ")));
}

void print_checks_json(const Checks& checks, const std::filesystem::path& package,
                       const std::filesystem::path& reference, const std::optional<Peer>& peer) {
  const size_t passed = count_passed(checks);
  Json report = {{"ok", passed == checks.size()}, {"package", package.string()}};
  if (!reference.empty()) report["reference"] = reference.string();
  if (peer)
    report["peer"] = {
        {"name", "onnxruntime"}, {"version", peer->version}, {"path", peer->runner.library.string()}};
  report["against"] = all_compared_with(checks);
  report["passed"] = passed;
  report["failed"] = checks.size() - passed;
  if (const Json rates = rates_json(checks); !rates.is_null()) report["rates"] = rates;
  report["checks"] = Json::array();
  for (const Check& check : checks) report["checks"].push_back(check_json(check));
  print_json(report);
}

}  // namespace tools
