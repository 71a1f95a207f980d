#pragma once

#include <cmath>
#include <random>
#include <string>
#include <vector>

namespace tools {

// Random numbers that are the same on every platform. The C++ standard specifies the engine's output but not
// that of its distributions, so those are not used.
class Random {
 public:
  explicit Random(const std::string& seed_text) {
    const std::vector<unsigned char> bytes(seed_text.begin(), seed_text.end());
    std::seed_seq seed(bytes.begin(), bytes.end());
    engine_.seed(seed);
  }
  // In [low, high).
  double real(double low, double high) {
    const double scaled = (high - low) * std::ldexp(static_cast<double>(engine_() >> 11), -53);
    return low + scaled;
  }
  double whole(double low, double high) { return std::floor(real(low, high)); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tools
