#include "size/measures.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/text.hpp"

namespace tools::size {

Measure measure_named(const std::string& name, const std::string& what) {
  for (const Measure& measure : kMeasures) {
    if (name == measure.name) return measure;
  }
  fail("{} names the measure '{}': choose from file, sections, compressed and ram", what, printable(name));
}

std::vector<Limit> parse_limits(const std::vector<std::string>& texts, const Measure& usual,
                                const std::string& what, bool takes_percent) {
  std::vector<Limit> limits;
  for (const std::string& text : texts) {
    const size_t equals = text.find('=');
    const Measure measure = equals == std::string::npos ? usual : measure_named(text.substr(0, equals), what);
    const std::string amount = text.substr(equals + 1);
    if (std::ranges::count(limits, measure, &Limit::measure) != 0)
      fail("{} limits the measure {} twice", what, measure.name);
    if (!takes_percent) parse_bytes(amount, what);
    limits.push_back({measure, parse_amount(amount, what)});
  }
  return limits;
}

}  // namespace tools::size
