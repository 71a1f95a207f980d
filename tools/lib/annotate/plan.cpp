#include "annotate/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "sources/gate_text.hpp"
#include "stats/row.hpp"

namespace tools::annotate {
namespace {

using policy::Region;
using policy::Spared;

// Code with fewer syntax nodes than this, and no calls, is no larger than the stop that would replace it.
constexpr int64_t kWorthAGate = 40;
// A function of up to this many nodes may be a mere wrapper.
constexpr int64_t kLargestWrapper = 200;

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
    mark_writers();
    spare_fallbacks();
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
    Region region{.name = unique_name(stats::usable_name(key.first) + ":" + sighting.name),
                  .file = stats::usable_name(key.first),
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
    const bool wraps = sighting.kind == Kind::kFunction;
    Insertions& edits = plan_.edits[key.first];
    edits.emplace(*sighting.gate_at,
                  sources::gate_statement(numbers_.at(key)).append(wraps ? sources::kOpenBlock : ""));
    if (wraps) edits.emplace(sighting.closes_at, sources::kCloseBlock);
    return true;
  }

  // A handler may be installed through a wrapper, so spare every function that has a handler's signature and
  // whose address is taken.
  void spare_signal_handlers() {
    if (std::ranges::none_of(sightings_, &Sighting::installs_signal_handlers)) return;
    for (const Sighting* sighting : sightings_) {
      for (const uint32_t number : resolve(sighting->addresses)) {
        if (sightings_[number]->could_handle_signals)
          plan_.map.regions[number].spared = Spared::kSignalHandler;
      }
    }
  }

  static bool is_main(const Region& region) { return region.name.ends_with(":main"); }

  // Marks the code that writes files, and its callers a few calls up. Farther up, in a database say, is
  // nearly all code. A call through a pointer may reach any function of its type whose address is taken.
  void mark_writers() {
    constexpr int kMostCalls = 3;
    std::vector<Region>& regions = plan_.map.regions;
    std::vector<std::vector<uint32_t>> users(regions.size());
    std::unordered_map<std::string, std::vector<uint32_t>> callers_by_type;
    std::set<uint32_t> pointed_to;
    std::vector<uint32_t> waiting;
    // Calling a wrapper around fopen with a read-only mode does not make the caller a writer.
    const auto is_wrapper = [&](uint32_t number) {
      return sightings_[number]->writing == Writing::kAsTold && sightings_[number]->kind == Kind::kFunction;
    };
    for (uint32_t number = 0; number < sightings_.size(); ++number) {
      for (const uint32_t used : regions[number].uses) users[used].push_back(number);
      for (const std::string& type : sightings_[number]->called_types)
        callers_by_type[type].push_back(number);
      pointed_to.merge(resolve(sightings_[number]->addresses));
      const bool tells_to_write = std::ranges::any_of(resolve(sightings_[number]->told_to_write),
                                                      [&](uint32_t used) { return is_wrapper(used); });
      if (tells_to_write || (sightings_[number]->writing != Writing::kNo && !is_wrapper(number)))
        waiting.push_back(number);
    }
    std::ranges::copy_if(pointed_to, std::back_inserter(waiting), is_wrapper);
    for (int calls = 0; calls <= kMostCalls; ++calls) {
      std::vector<uint32_t> farther;
      while (!waiting.empty()) {
        const uint32_t number = waiting.back();
        waiting.pop_back();
        // A program that stops as it starts has written nothing yet.
        if (is_main(regions[number]) || std::exchange(regions[number].writes_files, true)) continue;
        // The way from a case to its function is no call.
        std::vector<uint32_t>& next = regions[number].function ? waiting : farther;
        next.insert(next.end(), users[number].begin(), users[number].end());
        if (!pointed_to.contains(number)) continue;
        const std::vector<uint32_t> callers = std::exchange(callers_by_type[sightings_[number]->type], {});
        farther.insert(farther.end(), callers.begin(), callers.end());
      }
      waiting = std::move(farther);
    }
    plan_.map.knows_writers = true;
  }

  // How a function or a table chooses among CPU variants, which are functions for a specific instruction set.
  struct Dispatch {
    bool uses_special = false;
    bool calls_special = false;
    std::set<uint32_t> siblings;  // the alternatives it may choose, and its inner regions that choose
    bool has_portable_sibling = false;
  };

  [[nodiscard]] std::vector<uint32_t> parts_of(uint32_t number) const {
    std::vector<uint32_t> parts = {number};
    std::set<uint32_t> seen = {number};
    for (size_t next = 0; next < parts.size(); ++next) {
      for (const Key& inner : sightings_[parts[next]]->inner) {
        if (seen.insert(numbers_.at(inner)).second) parts.push_back(numbers_.at(inner));
      }
    }
    return parts;
  }

  [[nodiscard]] Dispatch dispatch_of(uint32_t number, const std::vector<bool>& special) const {
    const std::vector<uint32_t> parts = parts_of(number);
    Dispatch dispatch;
    std::set<std::string> special_types;
    for (const uint32_t part : parts) {
      special_types.insert(sightings_[part]->variant_types.begin(), sightings_[part]->variant_types.end());
      const std::set<uint32_t> pointed_to = resolve(sightings_[part]->addresses);
      for (const uint32_t used : resolve(sightings_[part]->uses)) {
        if (!special[used]) continue;
        special_types.insert(sightings_[used]->type);
        dispatch.calls_special |= !pointed_to.contains(used);
      }
    }
    dispatch.uses_special = !special_types.empty();
    if (!dispatch.uses_special) return dispatch;
    // In code that queries the CPU, an alternative may take different arguments from the variant.
    const bool asks =
        std::ranges::any_of(parts, [&](uint32_t part) { return sightings_[part]->asks_about_cpu; });
    const auto is_rival = [&](const std::string& type) {
      const bool takes_arguments = !type.empty() && !type.ends_with("(void)") && !type.ends_with("()");
      return special_types.contains(type) || (asks && takes_arguments);
    };
    for (const uint32_t part : parts) {
      std::set<uint32_t> chosen = resolve(sightings_[part]->addresses);
      for (const uint32_t used : resolve(sightings_[part]->uses)) {
        if (is_rival(sightings_[used]->type)) chosen.insert(used);
      }
      dispatch.has_portable_sibling |=
          std::ranges::any_of(chosen, [&](uint32_t used) { return !special[used]; });
      if (!chosen.empty() && part != number) dispatch.siblings.insert(part);
      dispatch.siblings.merge(chosen);
    }
    return dispatch;
  }

  // Marks CPU variants and the wrappers that lead to them. A function with a portable path of its own is not
  // marked, unless it is small enough to be a wrapper that has a portable alternative elsewhere.
  [[nodiscard]] std::vector<bool> find_special_code() const {
    const std::vector<Region>& regions = plan_.map.regions;
    std::vector<bool> special;
    for (const Region& region : regions) special.push_back(region.spared == Spared::kCpuVariant);
    std::vector<std::vector<uint32_t>> users(regions.size());
    std::vector<uint32_t> waiting;
    for (uint32_t number = 0; number < regions.size(); ++number) {
      for (const uint32_t used : regions[number].uses)
        users[used].push_back(regions[number].function.value_or(number));
      if (!regions[number].function) waiting.push_back(number);
    }
    while (!waiting.empty()) {
      const uint32_t number = waiting.back();
      waiting.pop_back();
      if (special[number]) continue;
      const Dispatch dispatch = dispatch_of(number, special);
      const bool is_thin = dispatch.calls_special && sightings_[number]->size_with_inner <= kLargestWrapper;
      if (!dispatch.uses_special || (dispatch.has_portable_sibling && !is_thin)) continue;
      special[number] = true;
      waiting.insert(waiting.end(), users[number].begin(), users[number].end());
    }
    return special;
  }

  // Spares the portable alternatives of each CPU variant, since they run on CPUs that the workload never ran
  // on.
  void spare_fallbacks() {
    const std::vector<bool> special = find_special_code();
    std::vector<Region>& regions = plan_.map.regions;
    for (uint32_t number = 0; number < sightings_.size(); ++number) {
      if (regions[number].function || regions[number].spared == Spared::kCpuVariant) continue;
      const Dispatch dispatch = dispatch_of(number, special);
      if (dispatch.siblings.empty()) continue;
      regions.push_back({.name = regions[number].name + "/dispatch",
                         .file = regions[number].file,
                         .line = regions[number].line,
                         .function = number,
                         .spared = Spared::kCpuVariant,
                         .uses = {dispatch.siblings.begin(), dispatch.siblings.end()}});
    }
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
