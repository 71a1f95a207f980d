#include "package/gates.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "package/model_names.hpp"
#include "stats/reader.hpp"
#include "stats/writer.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools {

Gates flatten(const GateSet& by_domain) {
  Gates gates;
  for (const auto& [domain, names] : by_domain) {
    for (const std::string& name : names) gates.insert({domain, name});
  }
  return gates;
}

Gates gates_of(const stats::Stats& recorded) {
  Gates gates;
  for (const auto& [gate, timing] : recorded.gates) gates.insert(gate);
  return gates;
}

GateSet by_domain(const Gates& gates) {
  GateSet names;
  for (const stats::Gate& gate : gates) names[gate.domain].insert(gate.name);
  return names;
}

std::string gate_text(const stats::Gate& gate) { return gate.domain + '/' + gate.name; }

std::string base_name(const std::string& name) {
  // An annotated function's name, such as file.c:f, has no variants.
  return name.find(':') != std::string::npos ? name : name.substr(0, name.find_first_of("<."));
}

bool gate_matches(const std::string& pattern, const stats::Gate& gate) {
  const std::string base = base_name(gate.name);
  const std::array spellings = {gate.name, base, gate_text(gate), gate.domain + '/' + base};
  // A pattern without a slash must not reach into the domain, or "pa*" would keep all passes.
  const auto end = spellings.end() - (pattern.find('/') == std::string::npos ? 2 : 0);
  return std::any_of(spellings.begin(), end, [&](const std::string& text) {
    return text == pattern || fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  });
}

Gates matching_gates(const std::string& pattern, const Gates& gates, const std::string& where) {
  Gates found;
  std::vector<std::string> names;
  for (const stats::Gate& gate : gates) {
    if (gate_matches(pattern, gate)) found.insert(gate);
    const std::string name = pattern.find('<') == std::string::npos ? base_name(gate.name) : gate.name;
    names.push_back(pattern.find('/') == std::string::npos ? name : gate.domain + '/' + name);
  }
  if (found.empty()) {
    fail("'{}' matches no gate of {}{}", printable(pattern), where,
         suggestion(replace_all(pattern, "*", ""), names));
  }
  return found;
}

std::vector<Manifest::Model> models_of(const stats::Stats& recorded) {
  std::vector<fs::path> paths;
  for (const auto& [hash, model] : recorded.models) {
    // Which of a model's copies names it must not depend on their folders, nor a name on our own folder.
    const auto chosen =
        std::ranges::min_element(model.paths, {}, [](const fs::path& path) { return path.filename(); });
    paths.push_back(fs::path("/") / (chosen == model.paths.end() ? hash : *chosen));
  }
  const std::vector<std::string> names = model_names(paths);
  std::vector<Manifest::Model> models;
  for (const auto& [hash, model] : recorded.models) {
    models.push_back({.name = names[models.size()], .sha256 = hash, .needs = by_domain(model.needs)});
  }
  return models;
}

std::vector<std::string> models_needing(const std::vector<Manifest::Model>& models, const stats::Gate& gate) {
  std::vector<std::string> names;
  for (const Manifest::Model& model : models) {
    const auto domain = model.needs.find(gate.domain);
    if (domain != model.needs.end() && domain->second.contains(gate.name)) names.push_back(model.name);
  }
  std::ranges::sort(names);
  return names;
}

std::string stats_text(const Gates& gates, const stats::Source& source) {
  stats::Stats listed;
  listed.sources = {source};
  for (const stats::Gate& gate : gates) listed.gates[gate] = {};
  return stats::csv_text(listed);
}

stats::Stats read_stats(const std::vector<fs::path>& inputs) {
  return stats::read_all(inputs, [](const std::string& message) { warn("{}", message); });
}

}  // namespace tools
