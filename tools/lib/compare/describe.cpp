#include "compare/describe.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "support/text.hpp"
#include "values/element_type.hpp"

namespace tools {
namespace {

std::string text_of(const ElementDifference& element) {
  const std::string error = std::isfinite(element.error) ? fmt::format(", off by {:.3g}", element.error) : "";
  return fmt::format("at {}: {} instead of {}{}", shape_text(element.position), element.actual,
                     element.expected, error);
}

// Values are text, since JSON has no NaN and its readers round large integers.
Json json_of(const ElementDifference& element) {
  return {{"position", element.position},
          {"actual", element.actual},
          {"expected", element.expected},
          {"error", element.error}};
}

}  // namespace

std::string difference_text(const Difference& difference) {
  if (!difference.mismatch.empty())
    return printable(fmt::format("'{}' {}", difference.name, difference.mismatch));
  const std::optional<Tolerance>& allowed = difference.tolerance;
  const std::string limit =
      allowed && allowed->relative + allowed->absolute > 0
          ? fmt::format(", beyond rtol {:.3g} and atol {:.3g}", allowed->relative, allowed->absolute)
          : "";
  return fmt::format("'{}' differs in {} of {}{}\n  first {}\n  worst {}", printable(difference.name),
                     with_commas(static_cast<int64_t>(difference.differing)),
                     counted(difference.elements, "element"), limit, text_of(difference.first),
                     text_of(difference.worst));
}

Json difference_json(const Difference& difference) {
  if (!difference.mismatch.empty()) return {{"name", difference.name}, {"mismatch", difference.mismatch}};
  Json json = {{"name", difference.name},
               {"differing", difference.differing},
               {"elements", difference.elements},
               {"first", json_of(difference.first)},
               {"worst", json_of(difference.worst)}};
  if (difference.tolerance) json["tolerance"] = tolerance_json(*difference.tolerance);
  return json;
}

Json tolerance_json(const Tolerance& tolerance) {
  return {{"rtol", tolerance.relative}, {"atol", tolerance.absolute}};
}

}  // namespace tools
