// A package is an install prefix. One that plain CMake installed may have no manifest.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <vector>

#include "package/manifest.hpp"
#include "package/target.hpp"

namespace tools {

enum class BinaryKind : uint8_t { kSharedLibrary, kStaticLibrary, kProgram };

struct Binary {
  std::filesystem::path path;  // relative to the package
  BinaryKind kind;
};

// Holds what a project installs outside its prefix: /etc/app.conf is outside-prefix/etc/app.conf.
constexpr const char* kOutsidePrefix = "outside-prefix";

// The libraries and programs that lie anywhere in the folder itself, sorted. No link is followed, so
// the caller may change them.
std::vector<Binary> find_binaries(const std::filesystem::path& root);

// The other names of a stand-in's lib/libwhittle.so. They are links, or copies after a wheel or a zip file.
inline constexpr std::array kStandInNames = {"lib/libonnxruntime.so.1", "lib/libonnxruntime.so",
                                             "python/onnxruntime/capi/libonnxruntime.so"};

struct Package {
  std::filesystem::path root;  // canonical
  std::optional<Manifest> manifest;
  // Includes binaries outside the folder that links lead to. A file with several names is listed once.
  std::vector<Binary> binaries;

  // Throws Error if the package is not a build of the ONNX runtime.
  [[nodiscard]] std::filesystem::path runtime_library() const;
  [[nodiscard]] bool has_runtime() const;
  // Whether its runtime stands in for onnxruntime.
  [[nodiscard]] bool stands_in() const;
  // Throws Error if a stand-in's library is not the same under all its names.
  void check_stand_in() const;
  // One without a manifest is taken to be for this machine.
  [[nodiscard]] Target target() const;
  [[nodiscard]] bool runs_here() const { return target().runs_here(); }
};

// Where a package keeps the symbols of the binary with this build id, as debuggers look for them.
std::filesystem::path debug_file(const std::filesystem::path& root, const std::string& build_id);

// Throws Error unless the folder holds a library or a program.
Package open_package(const std::filesystem::path& folder);

}  // namespace tools
