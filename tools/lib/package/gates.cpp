#include "package/gates.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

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
  constexpr size_t kHashDigits = 8;
  std::vector<Manifest::Model> models;
  std::map<std::string, int> namesakes;
  for (const auto& [hash, model] : recorded.models) {
    std::set<std::string> names;
    for (const std::string& path : model.paths) names.insert(stats::model_file_name(path, hash));
    models.push_back(
        {.name = names.empty() ? hash : *names.begin(), .sha256 = hash, .needs = by_domain(model.needs)});
    ++namesakes[models.back().name];
  }
  for (Manifest::Model& model : models) {
    if (namesakes[model.name] > 1) model.name += stats::kModelMark + model.sha256.substr(0, kHashDigits);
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
