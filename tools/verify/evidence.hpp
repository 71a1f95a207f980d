// Proof that a command used a package. That its libraries were loaded proves nothing, since we preload them.
#pragma once

#include <optional>
#include <string>

#include "package/package.hpp"
#include "support/process.hpp"

namespace tools {

class Evidence {
 public:
  // Makes the process and its children report to a log in `scratch`.
  Evidence(const Package& package, Process& process, const std::filesystem::path& scratch);

  // After the process has run: nothing if it used the package and no other copy of its libraries.
  [[nodiscard]] std::optional<std::string> objection() const;

 private:
  [[nodiscard]] bool is_own(const std::filesystem::path& file, BinaryKind kind) const;
  [[nodiscard]] bool has_library_like(const std::filesystem::path& file) const;
  [[nodiscard]] bool runs_own_program() const;

  const Package& package_;
  std::filesystem::path program_;
  std::filesystem::path log_;
};

}  // namespace tools
