#pragma once

#include <cstdint>
#include <string>

namespace tools {

// A number of bytes, or a share of some other number.
struct Amount {
  double number = 0;
  bool percent = false;

  [[nodiscard]] int64_t bytes(int64_t whole = 0) const;
};

// Reads "153600", "150KB" (of 1,000 bytes), "1.5 MiB" or "2%". `what` names the setting in an Error.
Amount parse_amount(const std::string& text, const std::string& what);
// The same without percentages.
int64_t parse_bytes(const std::string& text, const std::string& what);

}  // namespace tools
