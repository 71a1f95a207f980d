#include "annotate/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "annotate/variants.hpp"
#include "sources/gate_text.hpp"
#include "stats/row.hpp"

namespace tools::annotate {
namespace {

using policy::Region;
using policy::Spared;

// Code with fewer syntax nodes than this, and no calls, is no larger than the stop that would replace it.
constexpr int64_t kWorthAGate = 40;

class Planner {
 public:
  Planner(const std::string& project, const Sightings& sightings)
      : plan_{{project, {}}, {}, {}}, index_(sightings) {
    for (const auto& [key, sighting] : sightings) ++forms_[{key.file, key.offset}];
    for (const auto& [key, sighting] : sightings) add_region(key, sighting);
    close_gates();
    spare_signal_handlers();
    mark_writers();
    tie_cpu_variants(index_, plan_.map.regions);
  }

  Plan take() { return std::move(plan_); }

 private:
  std::string unique_name(const std::string& name) {
    const int count = ++names_[name];
    return count == 1 ? name : fmt::format("{}#{}", name, count);
  }

  void add_region(const Key& key, const Sighting& sighting) {
    Region region{.name = unique_name(stats::usable_name(key.file) + ":" + sighting.name),
                  .file = stats::usable_name(key.file),
                  .line = sighting.line,
                  .size = sighting.size,
                  .spared = sighting.spared,
                  .is_case = sighting.kind == Kind::kCase,
                  .form = forms_.at({key.file, key.offset}) > 1 ? key.form : ""};
    std::set<uint32_t> uses = index_.resolve(sighting.uses);
    for (const Key& inner : sighting.inner) uses.insert(index_.numbers.at(inner));
    region.uses.assign(uses.begin(), uses.end());
    if (sighting.function && *sighting.function != key) {
      region.function = index_.numbers.at(*sighting.function);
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
      plan_.skipped.push_back({key.file, sighting.line, sighting.name, sighting.obstacle});
      return false;
    }
    plan_.edits[key.file].emplace(*sighting.gate_at, sources::gate_statement(index_.numbers.at(key)));
    if (sighting.kind == Kind::kFunction) bodies_[{key.file, *sighting.gate_at}] = sighting.closes_at;
    return true;
  }

  // Wraps each function's body in a block, after the gates of all its forms.
  void close_gates() {
    for (const auto& [start, end] : bodies_) {
      plan_.edits[start.file].emplace(start.offset, sources::kOpenBlock);
      plan_.edits[start.file].emplace(end, sources::kCloseBlock);
    }
  }

  // A handler may be installed through a wrapper, so spare every function that has a handler's signature and
  // whose address is taken.
  void spare_signal_handlers() {
    if (std::ranges::none_of(index_.sightings, &Sighting::installs_signal_handlers)) return;
    for (const Sighting* sighting : index_.sightings) {
      for (const uint32_t number : index_.resolve(sighting->addresses)) {
        if (index_.sightings[number]->could_handle_signals)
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
      return index_.sightings[number]->writing == Writing::kAsTold &&
             index_.sightings[number]->kind == Kind::kFunction;
    };
    for (uint32_t number = 0; number < index_.sightings.size(); ++number) {
      for (const uint32_t used : regions[number].uses) users[used].push_back(number);
      for (const std::string& type : index_.sightings[number]->called_types)
        callers_by_type[type].push_back(number);
      pointed_to.merge(index_.resolve(index_.sightings[number]->addresses));
      const bool tells_to_write = std::ranges::any_of(index_.resolve(index_.sightings[number]->told_to_write),
                                                      [&](uint32_t used) { return is_wrapper(used); });
      if (tells_to_write || (index_.sightings[number]->writing != Writing::kNo && !is_wrapper(number)))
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
        const std::vector<uint32_t> callers =
            std::exchange(callers_by_type[index_.sightings[number]->type], {});
        farther.insert(farther.end(), callers.begin(), callers.end());
      }
      waiting = std::move(farther);
    }
    plan_.map.knows_writers = true;
  }

  Plan plan_;
  Index index_;
  std::map<Key, int> forms_;      // how many regions share each position
  std::map<Key, size_t> bodies_;  // where each gated function's body ends, by where it starts
  std::unordered_map<std::string, int> names_;
};

}  // namespace

Plan make_plan(const std::string& project, const Sightings& sightings) {
  return Planner(project, sightings).take();
}

}  // namespace tools::annotate
