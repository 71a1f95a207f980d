#include "build/release.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "build/config.hpp"
#include "build/recipe.hpp"
#include "build/workload.hpp"
#include "package/manifest.hpp"
#include "package/publish.hpp"
#include "runner/peer.hpp"
#include "stats/inputs.hpp"
#include "support/command_line.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/report.hpp"
#include "support/sha256.hpp"
#include "support/table.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

std::string digest_of(const fs::path& path) {
  if (!fs::is_directory(path)) return fs::exists(path) ? sha256_of_file(path) : "";
  std::string digests;
  for (const fs::path& name : files_under(path)) digests += name.string() + sha256_of_file(path / name);
  return sha256(digests);
}

// Changes with Whittle, its sources and the compilers.
std::string toolchain_version(const PackageConfig& package) {
  std::vector<std::string> parts = {digest_of(layout::command("cc-build")),
                                    digest_of(manifest_path(layout::full_package())), tools_version()};
  for (const char* variable :
       {"CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "WHITTLE_ISA", "DEBEMAIL", "DEBFULLNAME"}) {
    parts.push_back(environment_variable(variable));
  }
  const Manifest::Compiler compiler = read_manifest(manifest_path(package.output)).compiler;
  for (const fs::path& program : {find_program(compiler.c), find_program(compiler.cxx)}) {
    if (!program.empty())
      parts.push_back(std::to_string(fs::last_write_time(program).time_since_epoch().count()));
  }
  return join(parts, "\n");
}

// Of all that goes into the package, and of the package as it stands. Empty if there is none.
std::string fingerprint(const PackageConfig& package) {
  try {
    std::vector<std::string> parts = package.build_options;
    parts.push_back(toolchain_version(package));
    if (package.peer) {
      const Peer peer = find_peer(*package.peer);
      append(parts, {peer.version, peer.runner.library, digest_of(peer.runner.library)});
    }
    for (const fs::path& input : package.inputs) parts.push_back(digest_of(input));
    for (const fs::path& file : package.stats.empty() ? package.stats : stats::find_files(package.stats))
      parts.push_back(digest_of(file));
    for (const std::string& name : split(read_file(package.output / kPackage.list_file), '\n')) {
      if (!fs::is_directory(package.output / name)) parts.push_back(name + digest_of(package.output / name));
    }
    return sha256(join(parts, "\n"));
  } catch (const std::runtime_error&) {
    return {};  // the build will name the cause
  }
}

class PackageRelease {
 public:
  PackageRelease(const PackageConfig& package, const Release& release)
      : package_(package),
        release_(release),
        record_(layout::cache() / "releases" /
                sha256(fs::weakly_canonical(fs::absolute(package.output)).string())) {}

  Json make() {
    const bool built = !is_current();
    if (built) build();
    Json entry = {
        {"name", package_.name}, {"ok", false}, {"built", built}, {"package", package_.output.string()}};
    if (build_report_.contains("verify")) entry["verify"] = build_report_["verify"];
    if (status_ == kDone) {
      entry["size"] = gate();
    } else {
      entry["error"] = build_report_.value("error", "it did not pass cc-verify");
      explain_failed_verification();
    }
    entry["ok"] = status_ == kDone;
    return entry;
  }

  [[nodiscard]] int status() const { return status_; }

 private:
  bool is_current() {
    if (!fs::exists(record_)) return false;
    build_report_ = Json::parse(read_file(record_), nullptr, /*allow_exceptions=*/false);
    return build_report_.is_object() && build_report_.value("fingerprint", "none") == fingerprint(package_);
  }

  void build() {
    std::vector<std::string> arguments = {"-o", package_.output};
    append(arguments, package_.build_options);
    const Verdict verdict = run_command("cc-build", arguments, true);
    status_ = verdict.status;
    build_report_ = Json::parse(verdict.json);
    if (status_ != kDone) return;
    build_report_["fingerprint"] = fingerprint(package_);
    write_file_atomically(record_, json_text(build_report_));
  }

  Json gate() {
    std::vector<std::string> arguments = {fs::absolute(package_.output)};
    append(arguments, package_.size_options);
    if (release_.update_baseline && package_.has_baseline) arguments.emplace_back("--update-baseline");
    if (build_report_.contains("verify")) append(arguments, {"--verification", record_});
    if (!release_.reports.empty()) {
      const std::string stem = release_.reports / package_.name;
      append(arguments, {"--by", "folder", "--markdown", stem + ".md", "--junit", stem + ".xml", "--html",
                         stem + ".html"});
    }
    const Verdict verdict = run_command("cc-size", arguments, true);
    status_ = verdict.status;
    return Json::parse(verdict.json);
  }

  void explain_failed_verification() const {
    if (!build_report_.contains("verify")) return;
    for (const Json& check : build_report_["verify"].value("checks", Json::array())) {
      if (check["ok"] == true) continue;
      std::vector<std::string> lines = check["errors"];
      if (lines.empty()) lines.push_back("the outputs differ from " + check.value("against", ""));
      if (check.contains("divergence")) lines.push_back(check["divergence"]["message"]);
      note("error: {}: {}", printable(check["name"].get<std::string>()), join(lines, "\n"));
    }
  }

  const PackageConfig& package_;
  const Release& release_;
  fs::path record_;  // the report of the last build that passed, with its fingerprint
  Json build_report_;
  int status_ = kDone;
};

std::vector<std::string> summary_row(const Json& entry) {
  const Json verify = entry.value("verify", Json::object());
  const Json total = entry.value("size", Json::object()).value("total", Json::object());
  const size_t passed = verify.value("passed", size_t{0});
  return {entry["ok"] == true ? "PASS" : "FAIL",
          entry["name"],
          entry.contains("error")  ? "not built"
          : entry["built"] == true ? "built"
                                   : "up to date",
          verify.contains("failed") ? fmt::format("{} of {}", passed, passed + verify["failed"].get<size_t>())
                                    : "none",
          join(verify.value("against", std::vector<std::string>()), ", "),
          total.contains("file") ? with_commas(total["file"]) : ""};
}

}  // namespace

int make_release(const Release& release, bool json) {
  std::vector<PackageConfig> packages = read_config(release.config);
  std::vector<std::string> names;
  std::ranges::transform(packages, std::back_inserter(names), &PackageConfig::name);
  for (const std::string& name : release.only) {
    if (std::ranges::count(names, name) == 0)
      fail("{} has no package '{}'{}", release.config.string(), name, suggestion(name, names));
  }
  std::erase_if(packages, [&](const PackageConfig& package) {
    return !release.only.empty() && std::ranges::count(release.only, package.name) == 0;
  });

  int status = kDone;
  Json entries = Json::array();
  Table table{"", {"", "package", "state", "checks passed", "against", "bytes"}, 5};
  for (const PackageConfig& package : packages) {
    note("package {}", package.name);
    PackageRelease step(package, release);
    entries.push_back(step.make());
    table.rows.push_back(summary_row(entries.back()));
    status = std::max(status, step.status());
  }
  fmt::print("{}", json ? json_text({{"ok", status == kDone}, {"packages", entries}}) : table_text(table));
  return status;
}

}  // namespace tools::build
