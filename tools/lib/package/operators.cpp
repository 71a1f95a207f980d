#include "package/operators.hpp"

#include <nlohmann/json.hpp>

#include "support/files.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools {

std::map<std::string, Operator> operators_of(const Package& instrumented) {
  std::map<std::string, Operator> operators;
  const fs::path file = instrumented.root / "share/whittle/operators.json";
  if (!instrumented.has_runtime() || !fs::exists(file)) return operators;
  const Json exported = Json::parse(read_file(file));
  for (const auto& [full_name, entry] : exported.items()) {
    const std::vector<std::string> traits = split(entry.at("traits").get<std::string>(), ' ');
    operators[full_name] = {
        full_name.substr(full_name.rfind('.') + 1), entry.at("gate"), {traits.begin(), traits.end()}};
  }
  return operators;
}

}  // namespace tools
