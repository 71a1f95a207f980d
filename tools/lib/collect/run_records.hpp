// Turns the drafts of runtime/session/run_record.cpp into the files that the user asked for.
#pragma once

#include <filesystem>

#include "support/process.hpp"

namespace tools {

struct RunRecords {
  std::filesystem::path trace;   // a file for Perfetto; empty for none
  std::filesystem::path inputs;  // a folder; likewise

  // Has the instrumented runtime write its drafts into this folder. Throws Error if `inputs` has files.
  [[nodiscard]] Environment environment(const std::filesystem::path& drafts) const;
  // Throws Error if something was asked for, and nothing was recorded.
  void publish(const std::filesystem::path& drafts) const;
};

}  // namespace tools
