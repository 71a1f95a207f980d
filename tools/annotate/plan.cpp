#include "annotate/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace tools::annotate {
namespace {

using policy::Region;
using policy::Spared;

// Code with fewer syntax nodes that uses nothing else is no larger than the stop that would replace it.
constexpr int64_t kWorthAGate = 40;

class Planner {
 public:
  Planner(const std::string& project, const Sightings& sightings) : plan_{{project, {}}, {}, {}} {
    for (const auto& [key, sighting] : sightings) {
      const auto number = static_cast<uint32_t>(sightings_.size());
      numbers_[key] = number;
      sightings_.push_back(&sighting);
      for (const std::string& symbol : sighting.defines) definers_[symbol].push_back(number);
    }
    definers_.erase("");
    for (const auto& [key, sighting] : sightings) add_region(key, sighting);
    spare_signal_handlers();
    for (uint32_t number = 0; number < sightings_.size(); ++number) spare_fallbacks(number);
  }

  Plan take() { return std::move(plan_); }

 private:
  [[nodiscard]] std::set<uint32_t> resolve(const Symbols& symbols) const {
    std::set<uint32_t> found;
    for (const std::string& symbol : symbols) {
      if (const auto entry = definers_.find(symbol); entry != definers_.end())
        found.insert(entry->second.begin(), entry->second.end());
    }
    return found;
  }

  std::string unique_name(const std::string& name) {
    const int count = ++names_[name];
    return count == 1 ? name : fmt::format("{}#{}", name, count);
  }

  void add_region(const Key& key, const Sighting& sighting) {
    Region region{.name = unique_name(key.first + ":" + sighting.name),
                  .file = key.first,
                  .line = sighting.line,
                  .size = sighting.size,
                  .spared = sighting.spared};
    std::set<uint32_t> uses = resolve(sighting.uses);
    for (const Key& inner : sighting.inner) uses.insert(numbers_.at(inner));
    region.uses.assign(uses.begin(), uses.end());
    if (sighting.function && *sighting.function != key) {
      region.function = numbers_.at(*sighting.function);
    } else {
      region.hash = sighting.hash;
    }
    if (sighting.kind == Kind::kFunction || sighting.kind == Kind::kCase)
      region.gated = add_gate(key, sighting);
    plan_.map.regions.push_back(std::move(region));
  }

  bool add_gate(const Key& key, const Sighting& sighting) {
    if (!sighting.calls && sighting.size_with_inner < kWorthAGate) {
      ++plan_.too_small;
      return false;
    }
    if (!sighting.obstacle.empty() || !sighting.gate_at) {
      plan_.skipped.push_back({key.first, sighting.line, sighting.name, sighting.obstacle});
      return false;
    }
    // The inner block lets declarations come first, as C89 and some pragmas demand.
    const bool wraps = sighting.kind == Kind::kFunction;
    Insertions& edits = plan_.edits[key.first];
    edits.emplace(*sighting.gate_at, fmt::format(" CC_AT({});{}", numbers_.at(key), wraps ? " {" : ""));
    if (wraps) edits.emplace(sighting.closes_at, "}");
    return true;
  }

  // A handler may be installed through a wrapper, so any function counts that has the type and is pointed to.
  void spare_signal_handlers() {
    if (std::ranges::none_of(sightings_, &Sighting::installs_signal_handlers)) return;
    for (const Sighting* sighting : sightings_) {
      for (const uint32_t number : resolve(sighting->addresses)) {
        if (sightings_[number]->could_handle_signals)
          plan_.map.regions[number].spared = Spared::kSignalHandler;
      }
    }
  }

  // Code that picks a CPU variant also picks its portable siblings, on CPUs that the workload never ran on.
  void spare_fallbacks(uint32_t number) {
    std::vector<Region>& regions = plan_.map.regions;
    if (regions[number].function || regions[number].spared == Spared::kCpuVariant) return;
    std::vector<uint32_t> parts = {number};
    std::set<std::string> variant_types;
    for (size_t next = 0; next < parts.size(); ++next) {
      const Sighting& part = *sightings_[parts[next]];
      for (const Key& inner : part.inner) {
        if (std::ranges::find(parts, numbers_.at(inner)) == parts.end()) parts.push_back(numbers_.at(inner));
      }
      for (const uint32_t used : resolve(part.uses)) {
        if (regions[used].spared == Spared::kCpuVariant) variant_types.insert(sightings_[used]->type);
      }
    }
    if (variant_types.empty()) return;
    std::set<uint32_t> siblings;
    for (const uint32_t part : parts) {
      std::set<uint32_t> chosen = resolve(sightings_[part]->addresses);
      for (const uint32_t used : resolve(sightings_[part]->uses)) {
        if (variant_types.contains(sightings_[used]->type)) chosen.insert(used);
      }
      if (!chosen.empty() && part != number) siblings.insert(part);
      siblings.merge(chosen);
    }
    regions.push_back({.name = regions[number].name + "/dispatch",
                       .file = regions[number].file,
                       .line = regions[number].line,
                       .function = number,
                       .spared = Spared::kCpuVariant,
                       .uses = {siblings.begin(), siblings.end()}});
  }

  Plan plan_;
  std::vector<const Sighting*> sightings_;
  std::map<Key, uint32_t> numbers_;
  std::unordered_map<std::string, std::vector<uint32_t>> definers_;
  std::unordered_map<std::string, int> names_;
};

}  // namespace

Plan make_plan(const std::string& project, const Sightings& sightings) {
  return Planner(project, sightings).take();
}

}  // namespace tools::annotate
