#include "size/verification.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "settings/json_file.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

using Hashes = std::map<std::string, std::string>;  // by path in the package

Verdict failure(const std::string& message) { return {"verification", "cc-verify", false, message}; }

// Beside a package, a product has programs of its own, of which the package's verification says nothing.
bool needs_voucher(const Subject& subject, const File& file) {
  return file.counts && (file.of_package || (file.is_code() && subject.roots.size() == 1));
}

// Says why the report is not about this subject: it lacks the hash of a counted file, or has a different hash
// for any binary. Empty if the report matches.
std::string other_bytes(const Subject& subject, const Json& report) {
  Hashes hashes = report.value("files", Hashes());
  hashes.merge(report.value("not_run", Hashes()));
  bool vouches_for_any = false;
  for (const File& file : subject.files) {
    if (!file.is_code() && !file.of_package) continue;
    const std::string hash = sha256_of_file(file.path);
    // A file may have been copied out of its package.
    const auto is_namesake = [&](const auto& entry) {
      return file.of_package ? entry.first == file.in_folder
                             : fs::path(entry.first).filename() == file.path.filename();
    };
    const auto is_same = [&](const auto& entry) {
      return entry.second == hash && (!file.of_package || is_namesake(entry));
    };
    if (std::ranges::any_of(hashes, is_same)) {
      vouches_for_any = true;
    } else if (std::ranges::any_of(hashes, is_namesake)) {
      return "it verified another " + file.name;
    } else if (needs_voucher(subject, file)) {
      return "it does not vouch for " + file.name;
    }
  }
  return vouches_for_any ? "" : "it vouches for none of these files";
}

// `allowed` says whether the user accepted an inconclusive check.
Verdict check_verdict(const Json& check, bool allowed) {
  std::string name = check.at("name");
  if (check.contains("isa")) name += fmt::format(" ({})", check["isa"].get<std::string>());
  std::vector<std::string> lines = check.at("errors");
  for (const Json& difference : check.at("differences")) {
    lines.push_back(fmt::format("'{}' differs", printable(difference.at("name").get<std::string>())));
  }
  if (check.contains("divergence")) lines.push_back(check["divergence"].at("message"));
  const std::string against = check.value("against", "");
  if (!against.empty()) name += " against " + against;
  if (check.value("verdict", "") == "inconclusive")
    return {"verification", name, allowed, lines.empty() ? "it was inconclusive" : join(lines, "\n"), true};
  const std::vector<std::string> not_compared = check.value("not_compared", std::vector<std::string>());
  if (lines.empty() && against.empty() && check.value("kind", "") == "model")
    return {"verification",
            name,
            check.at("ok"),
            "the model loads, but no outputs were compared",
            false,
            "",
            true};
  if (lines.empty())
    lines.emplace_back(not_compared.empty() ? "the outputs agree" : "the other outputs agree");
  for (const std::string& output : not_compared)
    lines.insert(lines.begin(),
                 fmt::format("'{}' depends on random operators, and was not compared", printable(output)));
  return {"verification", name, check.at("ok"), join(lines, "\n"), false, against, !not_compared.empty()};
}

std::vector<Verdict> judge_report(const Subject& subject, const Json& report) {
  if (report.contains("error")) return {failure(report["error"])};
  const Json& checks = report.at("checks");
  if (const std::string cause = other_bytes(subject, report); !cause.empty())
    return {failure(fmt::format("the report is not this package's: {}. Run cc-verify --json again", cause))};

  const std::string verdict = report.at("verdict");
  const bool allowed = report.value("allow_unverified", false);
  const Verdict unsettled{"verification", "cc-verify", allowed,
                          allowed ? "the package is not verified, which --allow-unverified accepted"
                                  : "the package is not verified. cc-verify says what would settle it",
                          true};
  std::vector<Verdict> verdicts;
  for (const Json& check : checks) verdicts.push_back(check_verdict(check, allowed));
  if (verdict == "inconclusive") {
    verdicts.push_back(unsettled);
  } else if (verdicts.empty()) {
    verdicts.push_back(failure("the report has no checks"));
  } else if (verdict != "pass" && std::ranges::all_of(verdicts, &Verdict::ok)) {
    verdicts.push_back(failure("the package did not pass"));
  }
  for (const auto& [path, hash] : report.value("not_run", Hashes())) {
    // When a single file is checked, it is the whole subject, so the check is inconclusive if it was not run.
    // Other files that were not run do not matter then.
    if (subject.single_file && hash != sha256_of_file(subject.files[0].path)) continue;
    verdicts.push_back({"verification", path, !subject.single_file || allowed, "it was not run",
                        subject.single_file, "", true});
  }
  return verdicts;
}

}  // namespace

std::vector<Verdict> judge_verification(const Subject& subject, const fs::path& file) {
  const std::string kind = "a report of cc-verify --json";
  const Json whole = read_json_file(file, kind, 1);
  try {
    if (whole.contains("verify")) return judge_report(subject, whole["verify"]);
    if (whole.contains("mode") && !whole.contains("checks"))
      return {failure("the report has no checks: that build verified nothing")};
    return judge_report(subject, whole);
  } catch (const Json::exception& error) {
    fail("{} is not {}: {}", file.string(), kind, json_error_text(error));
  }
}

}  // namespace tools::size
