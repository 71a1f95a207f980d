#include "size/verdicts.hpp"

#include <algorithm>
#include <ranges>

#include "support/report.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

constexpr const char* kHowToAccept = "\nTo accept this, run again with --update-baseline.";

const char* name_of(const Comparison& comparison) {
  return comparison.reference.is_full_build() ? "the full build" : "the reference";
}

// The usual measure of a kind of limit goes without saying.
std::string verdict_name(const std::string& kind, const Measure& measure, const Measure& usual) {
  return measure == usual ? kind : measure.name + (' ' + kind);
}

std::string largest_parts(const Subject& subject, const Measure& measure) {
  const bool is_one_file = std::ranges::count(subject.files, true, &File::counts) == 1;
  if (is_one_file && measure == kCompressed) return "";
  std::string text;
  const std::vector<Share> rows = side_by_side({}, add_up(subject, is_one_file ? "source" : "file", measure));
  for (const Share& row : rows | std::views::take(3)) {
    if (row.bytes > 0) text += fmt::format("\n  {} in {}", with_commas(row.bytes), printable(row.name));
  }
  return text;
}

}  // namespace

// A project without gates is not asked to shrink under the policy none. Under the others, the stops may
// outweigh the cuts in one of its files, as long as they do not in all of them together.
bool may_grow(const Subject& subject) {
  int64_t growth = 0;
  for (const File& file : subject.files) {
    if (file.before && file.is_code()) growth += file.sizes.sections - file.before->sections;
  }
  return std::ranges::any_of(subject.packages, [&](const Package& package) {
    const std::string policy = package.manifest ? package.manifest->policy : "";
    return policy == "none" || (!policy.empty() && growth < 0);
  });
}

std::vector<Verdict> judge_each_file(const Subject& subject, const Comparison& comparison) {
  std::vector<Verdict> verdicts;
  for (const File& file : subject.files) {
    if (!file.before || !file.is_code()) continue;
    const int64_t growth =
        std::max(file.sizes.file - file.before->file, file.sizes.sections - file.before->sections);
    verdicts.push_back(
        {"reference", file.name, growth <= 0 || may_grow(subject),
         fmt::format("{} is {} than in {}{}", printable(file.name), growth > 0 ? "larger" : "no larger",
                     name_of(comparison), growth > 0 ? ", by " + counted(growth, "byte") : "")});
  }
  return verdicts;
}

std::vector<Verdict> judge_contents(const Comparison& comparison) {
  std::vector<Verdict> verdicts;
  for (const File& file : comparison.missing) {
    const std::string message =
        fmt::format("{} is in {}, but not in the package", printable(file.name), name_of(comparison));
    // A static archive is often left out on purpose, as in a wheel, and no program needs it to run.
    if (file.kind == FileKind::kArchive) {
      warn("{}", message);
    } else {
      verdicts.push_back({"contents", file.name, false, message});
    }
  }
  return verdicts;
}

std::vector<Verdict> judge_contents(const Change& change) {
  std::vector<Verdict> verdicts;
  verdicts.reserve(change.removed_libraries.size());
  for (const std::string& path : change.removed_libraries) {
    verdicts.push_back({"contents", path, false,
                        fmt::format("{} is in {}, but not in the package{}", printable(path), change.origin(),
                                    change.since_baseline ? kHowToAccept : "")});
  }
  return verdicts;
}

Verdict judge_budget(const Subject& subject, const Change* change, const Limit& budget) {
  const Measure& measure = budget.measure;
  const int64_t bytes = subject.total().*measure.bytes;
  const int64_t limit = budget.amount.bytes();
  Verdict verdict{"budget", verdict_name("budget", measure, kFile), bytes <= limit,
                  fmt::format("{} {} are {} {} the budget of {}", with_commas(bytes), measure.unit,
                              with_commas(std::abs(bytes - limit)), bytes <= limit ? "under" : "over",
                              with_commas(limit))};
  if (verdict.ok) return verdict;
  const bool grew =
      change != nullptr && (change->before.has_ram || measure != kRam) && change->growth(measure) > 0;
  verdict.message += grew ? change->causes(measure) : largest_parts(subject, measure);
  return verdict;
}

Verdict judge_growth(const Change& change, const Limit& allowed) {
  const Measure& measure = allowed.measure;
  const int64_t growth = change.growth(measure);
  const int64_t limit = allowed.amount.bytes(change.before.total.*measure.bytes);
  Verdict verdict{"growth", verdict_name("growth", measure, kSections), growth <= limit,
                  fmt::format("{} {} by {} bytes since {}, and may grow by {}", measure.subject,
                              growth < 0 ? "shrank" : "grew", with_commas(std::abs(growth)), change.origin(),
                              with_commas(limit))};
  if (!verdict.ok) verdict.message += change.causes(measure) + (change.since_baseline ? kHowToAccept : "");
  return verdict;
}

Verdict judge_shrinkage(const Subject& subject, const Comparison& comparison) {
  const bool shrank = std::ranges::any_of(subject.files, [](const File& file) {
    return file.counts && file.before &&
           (file.sizes.file < file.before->file || file.sizes.sections < file.before->sections);
  });
  return {"shrinkage", "shrinkage", shrank,
          fmt::format("{} {}",
                      shrank ? "the package is smaller than" : "nothing shrank: the package is as large as",
                      name_of(comparison))};
}

Verdict judge_shrinkage(const Change& change, const Measure& measure) {
  const bool shrank = change.growth(measure) < 0;
  return {"shrinkage", "shrinkage", shrank,
          fmt::format("{} shrank since {}", shrank ? measure.subject : "nothing", change.origin())};
}

}  // namespace tools::size
