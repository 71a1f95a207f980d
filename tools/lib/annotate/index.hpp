// Numbers the sightings, as the map of gates numbers its regions, and finds them by symbol.
#pragma once

#include <unordered_map>
#include <vector>

#include "annotate/sighting.hpp"

namespace tools::annotate {

class Index {
 public:
  explicit Index(const Sightings& all) {
    for (const auto& [key, sighting] : all) {
      const auto number = static_cast<uint32_t>(sightings.size());
      numbers[key] = number;
      sightings.push_back(&sighting);
      for (const std::string& symbol : sighting.defines) definers_[symbol].push_back(number);
    }
    definers_.erase("");
  }

  // The regions that define any of the symbols.
  [[nodiscard]] std::set<uint32_t> resolve(const Symbols& symbols) const {
    std::set<uint32_t> found;
    for (const std::string& symbol : symbols) {
      if (const auto entry = definers_.find(symbol); entry != definers_.end())
        found.insert(entry->second.begin(), entry->second.end());
    }
    return found;
  }

  std::vector<const Sighting*> sightings;
  std::map<Key, uint32_t> numbers;

 private:
  std::unordered_map<std::string, std::vector<uint32_t>> definers_;
};

}  // namespace tools::annotate
