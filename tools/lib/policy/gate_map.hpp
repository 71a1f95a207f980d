// whittle-gates.json: the gates of an annotated copy, and which code uses which.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tools::policy {

// Why code is kept although no workload reached it. A region of the kind kCpuSiblings has no code of its own:
// it uses the versions of one function for different CPUs, which all stay if one of them may run.
enum class Spared : uint8_t { kNo, kDestructor, kCatchBlock, kSignalHandler, kCpuVariant, kCpuSiblings };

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
  bool is_case = false;
  // The function's name, if its text is compiled into several functions, each with a gate of its own.
  std::string form{};
};

struct GateMap {
  std::string project;  // which is also the gates' domain
  std::vector<Region> regions;
  bool knows_writers = false;  // false if the map's writer did not fill in `writes_files`
  // The CMake targets that cannot call the C library, and so are built as they are.
  std::vector<std::string> freestanding_targets{};
  // Link-time optimization does not see the symbols that assembly outside any function defines or uses.
  bool has_file_scope_assembly = false;
};

std::filesystem::path gate_map_path(const std::filesystem::path& copy);

// Throws Error.
GateMap read_gate_map(const std::filesystem::path& copy);
std::string gate_map_text(const GateMap& map);

}  // namespace tools::policy
