#include "codegen/selection.hpp"

#include <algorithm>

#include "stats/inputs.hpp"
#include "stats/migration.hpp"
#include "stats/reader.hpp"

namespace tools::codegen {
namespace {

// Reports a problem that many files share with one message.
class Complaint {
 public:
  void add(const std::string& message) {
    if (files_++ == 0) first_ = message;
  }
  [[nodiscard]] bool empty() const { return files_ == 0; }
  [[nodiscard]] std::string text() const {
    return files_ == 1 ? first_ : first_ + " (and " + std::to_string(files_ - 1) + " more such)";
  }

 private:
  std::string first_;
  size_t files_ = 0;
};

bool names_project(const stats::Stats& recorded, const Project& project) {
  return std::ranges::any_of(recorded.sources, [&](const stats::Source& source) {
    return source.project == project.source.project;
  });
}

// Empty if the file has gates of the project.
std::string why_unusable(const stats::Stats& recorded, const Project& project) {
  if (recorded.gates.empty()) return "records no gates";
  if (!recorded.sources.empty() && !names_project(recorded, project)) {
    return "is from another project: " + stats::excerpt(recorded.sources.begin()->project) + ", not '" +
           project.source.project + "'";
  }
  for (const auto& entry : recorded.gates) {
    if (project.domains.contains(entry.first.domain)) return {};
  }
  return "seems to be from another project: '" + project.source.project +
         "' has none of its domains, such as " + stats::excerpt(recorded.gates.begin()->first.domain);
}

void keep_only(const Project& project, stats::Stats& recorded) {
  const auto foreign = [&](const stats::Gate& gate) { return !project.domains.contains(gate.domain); };
  std::erase_if(recorded.gates, [&](const auto& entry) { return foreign(entry.first); });
  std::erase_if(recorded.unoptimized, foreign);
  std::erase_if(recorded.late, foreign);
  for (auto& entry : recorded.models) std::erase_if(entry.second.needs, foreign);
  std::erase_if(recorded.models, [](const auto& entry) { return entry.second.needs.empty(); });
  std::erase_if(recorded.sources,
                [&](const stats::Source& source) { return source.project != project.source.project; });
}

void check_names(const stats::Stats& recorded, const std::string& file) {
  for (const auto& entry : recorded.gates) {
    const std::string& name = entry.first.name;
    if (std::ranges::any_of(name, [](unsigned char c) { return c < ' '; })) {
      throw stats::Error(file + ": the gate's name " + stats::excerpt(name) + " holds a control character");
    }
  }
}

}  // namespace

Selection select_gates(const Project& project, const std::vector<std::filesystem::path>& inputs,
                       const stats::Warn& warn) {
  if (project.domains.empty()) {
    throw stats::Error("'" + project.source.project +
                       "' has no gates: none of its sources includes CC_DOMAIN(...)");
  }
  Selection selection;
  Complaint unusable;
  Complaint outdated;
  for (const std::filesystem::path& path : stats::find_files(inputs)) {
    const std::string file = path.string();
    stats::Stats recorded = stats::read_file(path, warn);
    if (const std::string reason = why_unusable(recorded, project); !reason.empty()) {
      unusable.add(file + ' ' + reason);
      continue;
    }
    // If the file is from an earlier version of this one project, a domain that the project lacks must have
    // been removed since. In other files it belongs to another project, or to a library with ITT tasks of its
    // own.
    if (recorded.sources.size() <= 1 && recorded.sources != std::set{project.source})
      selection.expected.gates.insert(recorded.gates.begin(), recorded.gates.end());
    keep_only(project, recorded);
    if (recorded.sources != std::set{project.source}) {
      // The current passes may no longer replace operators that the older ones did, so keep those operators
      // too.
      recorded.keep_unoptimized();
      if (project.source.project == "Whittle") stats::add_later_gates(recorded);
      outdated.add(file +
                   (recorded.sources.empty() ? " does not say that it is from this version of '"
                                             : " is from another version of '") +
                   project.source.project + "'");
    }
    check_names(recorded, file);
    selection.kept.merge(recorded);
  }

  if (selection.kept.gates.empty()) {
    throw stats::Error(unusable.text() +
                       ". Record stats with cc-collect and an instrumented build of this project");
  }
  if (!unusable.empty()) warn(unusable.text() + ", and is ignored");
  if (!outdated.empty()) warn(outdated.text() + ". Gates added since then are left out: collect again");
  selection.expected.gates.insert(selection.kept.gates.begin(), selection.kept.gates.end());
  return selection;
}

}  // namespace tools::codegen
