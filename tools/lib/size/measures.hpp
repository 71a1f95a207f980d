// The ways to count a file's bytes, and limits on them.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "settings/amount.hpp"

namespace tools::size {

struct Sizes {
  int64_t file = 0;
  int64_t sections = 0;    // of a file that is no binary, all of it
  int64_t compressed = 0;  // by gzip -9
  int64_t ram = 0;
};

struct Measure {
  const char* name;
  int64_t Sizes::* bytes;
  const char* unit;     // after a number
  const char* subject;  // before "grew"

  bool operator==(const Measure& other) const { return bytes == other.bytes; }
};

inline constexpr Measure kFile = {"file", &Sizes::file, "bytes", "files"};
inline constexpr Measure kSections = {"sections", &Sizes::sections, "bytes of sections", "sections"};
inline constexpr Measure kCompressed = {"compressed", &Sizes::compressed, "compressed bytes",
                                        "compressed files"};
inline constexpr Measure kRam = {"ram", &Sizes::ram, "bytes of RAM", "static RAM"};
inline constexpr std::array kMeasures = {kFile, kSections, kCompressed, kRam};

// `what` names the setting in an Error.
Measure measure_named(const std::string& name, const std::string& what);

struct Limit {
  Measure measure;
  Amount amount{};
};

// Each text is an amount of the `usual` measure, or names its own, as in "ram=4KB". Throws Error.
std::vector<Limit> parse_limits(const std::vector<std::string>& texts, const Measure& usual,
                                const std::string& what, bool takes_percent);

}  // namespace tools::size
