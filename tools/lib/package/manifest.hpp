// share/whittle/manifest.json: what is in a package and how it was built. It holds no folder and no time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace tools {

constexpr int kManifestFormat = 1;

// The option that holds the value of --name.
constexpr const char* kNameOption = "WHITTLE_NAME";

// And that of --api.
constexpr const char* kStandInOption = "WHITTLE_STAND_IN";

// Gate names by domain.
using GateSet = std::map<std::string, std::set<std::string>>;

struct Manifest {
  struct Model {
    std::string name;
    std::string sha256;
    GateSet needs;
    bool operator==(const Model&) const = default;
  };
  struct Compiler {
    std::string id;       // CMake's, such as "GNU"
    std::string version;  // "12.2.0"
    std::string c;        // the programs' names without their folder, to build a matching full build with
    std::string cxx;
    bool operator==(const Compiler&) const = default;
  };

  using Choices = std::map<std::string, std::vector<std::string>>;

  std::string project;  // as in the stats' cc.source row
  std::string sources;  // the hash in that row
  std::string id;       // what the runtime's whittle_package_id() returns
  std::string mode;     // "off", "collect" or "on"
  std::string target;   // such as "x86_64-linux"
  Compiler compiler;
  std::vector<std::string> isa;
  // Those of `isa` that add no kernel to this package, such as VNNI for a model without integers.
  std::vector<std::string> isa_unused;
  std::map<std::string, std::string> options;  // -DNAME=VALUE
  std::string toolchain;                       // the text of the toolchain file, if there was one
  std::string policy;  // for an annotated project; `gates` then holds the policy's input
  Choices choices;     // further options of cc-build, by their keys in whittle.json
  GateSet gates;
  GateSet unoptimized;  // the gates that the models need without optimization passes, kept or not
  std::vector<Model> models;
  std::map<std::string, uint64_t> sizes;  // bytes of each library and program, by path in the package
  // Of a stand-in: the bytes of what its workload would have loaded without it, by name.
  std::map<std::string, uint64_t> replaces;
  bool unverified = false;  // its verification was inconclusive, and the user accepted that

  [[nodiscard]] bool stands_in() const { return options.contains(kStandInOption); }
  bool operator==(const Manifest&) const = default;
};

// Whether this is one of the runtime's own options, with a value that names no file and tells no secret.
bool is_runtime_option(const std::string& name, const std::string& value);

// Throws Error unless a library and C functions can have this name.
void check_package_name(const std::string& name);

// Throws Error for a file that is no manifest, or has a newer format.
Manifest read_manifest(const std::filesystem::path& file);

// Models are sorted, so equal contents give equal bytes.
std::string manifest_text(const Manifest& manifest);

// Writes the manifest of the package at `root`, atomically.
void write_manifest(const std::filesystem::path& root, const Manifest& manifest);

std::filesystem::path manifest_path(const std::filesystem::path& root);

}  // namespace tools
