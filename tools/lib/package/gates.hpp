// Converts between stats and manifests, which both list gates and models.
#pragma once

#include <set>
#include <vector>

#include "package/manifest.hpp"
#include "stats/stats.hpp"

namespace tools {

using Gates = std::set<stats::Gate>;

Gates flatten(const GateSet& by_domain);
Gates gates_of(const stats::Stats& recorded);
GateSet by_domain(const Gates& gates);

// "domain/name"
std::string gate_text(const stats::Gate& gate);

// The name without its case or variant: Conv for Conv<f32> and Conv.winograd.
std::string base_name(const std::string& name);

// Whether a shell pattern matches the gate's name or its base name, with or without "domain/" before it.
bool gate_matches(const std::string& pattern, const stats::Gate& gate);

// The gates that match. If there is none, throws Error with similar names; `where` is for that message.
Gates matching_gates(const std::string& pattern, const Gates& gates, const std::string& where);

// Each model is named after its file, plus the start of its hash if another model has the same file name.
std::vector<Manifest::Model> models_of(const stats::Stats& recorded);

// The names of the models that need the gate.
std::vector<std::string> models_needing(const std::vector<Manifest::Model>& models, const stats::Gate& gate);

// A stats file that names just these gates.
std::string stats_text(const Gates& gates, const stats::Source& source);

// Reads stats as stats::read_all does, and prints its warnings.
stats::Stats read_stats(const std::vector<std::filesystem::path>& inputs);

}  // namespace tools
