// Running a program with a package in onnxruntime's place, and learning what that displaced.
#pragma once

#include <map>
#include <set>

#include "package/package.hpp"
#include "support/process.hpp"

namespace tools {

// Throws Error unless `api` is empty or names one that a package can stand in for.
void check_api_name(const std::string& api);

// Whether the file is onnxruntime's library or its Python extension, going by its name.
bool is_named_like_onnxruntime(const std::filesystem::path& file);

// Makes the process and its children take `library` whenever they ask for onnxruntime's, by any name or path.
// `scratch` is a folder that must outlive the process.
void redirect_onnxruntime(const std::filesystem::path& library, Process& process,
                          const std::filesystem::path& scratch);

// The same for a package, whose Python module is imported too.
void stand_in(const Package& package, Process& process, const std::filesystem::path& scratch);

// What such a process did.
struct Displacement {
  std::set<std::filesystem::path> loaded_instead;  // copies of the real onnxruntime
  std::set<std::string> library_names;             // that programs asked for
  std::map<std::string, uint64_t> replaced;        // as Manifest::replaces
};

Displacement read_displacement(const Package& package, const std::filesystem::path& scratch);

// Why a run in which the real onnxruntime was loaded does not count, and what to do.
std::string loaded_real_one(const std::filesystem::path& file);

// The size of the onnxruntime that the Python on PATH has. It is empty if there is none.
std::map<std::string, uint64_t> onnxruntime_of_this_python();

}  // namespace tools
