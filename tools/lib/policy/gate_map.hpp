// whittle-gates.json: the gates of an annotated copy, and which code uses which.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tools::policy {

// Why code is kept although no workload reached it.
enum class Spared : uint8_t { kNo, kDestructor, kCatchBlock, kSignalHandler, kCpuVariant };

// A function, a switch case, a catch block or a table. The number in CC_AT(number) is the region's index.
struct Region {
  std::string name;
  std::string file{};
  int line = 0;
  bool gated = false;
  int64_t size = 0;                    // in nodes of the syntax tree, without the regions inside it
  std::string hash{};                  // of a function's body
  std::optional<uint32_t> function{};  // the function that contains this region
  Spared spared = Spared::kNo;
  std::vector<uint32_t> uses{};
  bool writes_files = false;  // or is a few calls above code that does
};

struct GateMap {
  std::string project;  // which is also the gates' domain
  std::vector<Region> regions;
  bool knows_writers = false;  // false if the map's writer did not fill in `writes_files`
};

std::filesystem::path gate_map_path(const std::filesystem::path& copy);

// Throws Error.
GateMap read_gate_map(const std::filesystem::path& copy);
std::string gate_map_text(const GateMap& map);

}  // namespace tools::policy
