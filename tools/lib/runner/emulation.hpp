// Running the code of a package for another architecture.
#pragma once

#include <string>
#include <vector>

#include "package/package.hpp"
#include "support/process.hpp"

namespace tools {

// The emulator of the package's toolchain, with its arguments; empty if there is none on this machine. Throws
// Error if that toolchain is not trusted (see has_trusted_toolchain()).
std::vector<std::string> find_emulator(const Package& package);

// How to start a cc-runner that can load the package's library. For another architecture, that is the
// toolchain's emulator and a runner that is cross-compiled once and cached. Throws Error.
std::vector<std::string> runner_command(const Package& package);

// Builds a CMake project with the manifest's toolchain. `what` is for the message. Throws Error.
void cross_compile(const Manifest& manifest, const std::string& what, const std::filesystem::path& source,
                   const std::filesystem::path& binary_dir);

// Whether this is an ELF file for the package's processor.
bool is_for_target(const std::filesystem::path& file, const Package& package);

// Adapts a process from command_in_package() so that the emulator runs its program, if that is built for the
// target, and any of the package's programs that it starts by name. `scratch` must outlive the process.
void emulate(const Package& package, Process& process, const std::filesystem::path& scratch);

}  // namespace tools
