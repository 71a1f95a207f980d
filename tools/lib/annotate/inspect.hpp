// Finds the gates that were written by hand in one translation unit, and what is wrong with them.
#pragma once

#include <compare>
#include <filesystem>
#include <memory>
#include <set>
#include <string>

namespace clang {
class FrontendAction;
}

namespace tools::annotate {

struct GateSite {
  std::string domain;
  std::string name;
  std::string file;
  int line = 0;

  auto operator<=>(const GateSite&) const = default;
};

struct Finding {
  std::string file;
  int line = 0;
  std::string kind;
  std::string message;

  auto operator<=>(const Finding&) const = default;
};

struct Inspection {
  std::set<GateSite> written;       // each use of a macro; a switch is named "name<>"
  std::set<GateSite> instantiated;  // each cc::Gate, where the unit first needs it
  std::set<Finding> findings;
};

// The unit must be compiled in the COLLECT mode.
std::unique_ptr<clang::FrontendAction> inspect_action(const std::filesystem::path& root, Inspection& found);

}  // namespace tools::annotate
