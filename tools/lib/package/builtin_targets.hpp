// The targets that have a toolchain file in cmake_modules/toolchains/, and what each needs on this machine.
#pragma once

#include <string>
#include <vector>

namespace tools {

struct BuiltinTarget {
  struct Need {
    std::string what;     // a program, or the path of a file; with | between alternatives
    std::string package;  // Debian's, or pip's after "pip:"
  };

  std::string name;
  std::vector<Need> to_build;
  std::vector<Need> to_run;
  bool can_run = true;  // false if nothing on Linux runs its code
};

const std::vector<BuiltinTarget>& builtin_targets();

// The shell command that installs those of the needs that are missing. Empty if none is.
std::string install_command(const std::vector<BuiltinTarget::Need>& needs);

// Throws Error if this names a built-in target whose compiler is missing.
void require_compilers(const std::string& target);

}  // namespace tools
