#include "verify/rates.hpp"

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "support/table.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

struct Tally {
  size_t cases = 0;
  size_t passed = 0;
  double weight = 0;
  double passed_weight = 0;

  void add(const Check& check, bool ok) {
    ++cases;
    weight += check.weight;
    if (!ok) return;
    ++passed;
    passed_weight += check.weight;
  }
  [[nodiscard]] double plain() const { return static_cast<double>(passed) / static_cast<double>(cases); }
  [[nodiscard]] double weighted() const { return weight > 0 ? passed_weight / weight : plain(); }
};

struct Rates {
  Tally all;
  std::map<std::string, Tally> by_operator;
  std::set<std::string> failing_alone;

  explicit Rates(const Checks& checks) {
    // A case has a check for each instruction set, and may have others against the peer. It has to pass them
    // all.
    std::map<std::string, const Check*> cases;
    std::set<std::string> failing;
    for (const Check& check : checks) {
      if (check.kind == "case") cases.emplace(check.name, &check);
      if ((check.kind == "case" || check.kind == "peer") && !check.ok()) failing.insert(check.name);
    }
    for (const auto& [name, check] : cases) {
      const bool ok = !failing.contains(name);
      all.add(*check, ok);
      for (const std::string& op : check->operators) by_operator[op].add(*check, ok);
      if (!ok && check->operators.size() == 1) failing_alone.insert(*check->operators.begin());
    }
  }
  [[nodiscard]] double share(const Tally& tally) const {
    return all.weight > 0 ? tally.weight / all.weight : 0;
  }
};

// Rounded down, so that only a full pass reads 100%.
std::string percent(double fraction) { return fmt::format("{:.1f}%", std::floor(fraction * 1000) / 10); }

Json tally_json(const Tally& tally) {
  return {{"cases", tally.cases},
          {"passed", tally.passed},
          {"plain", tally.plain()},
          {"weighted", tally.weighted()}};
}

}  // namespace

std::string rates_text(const Checks& checks) {
  const Rates rates(checks);
  if (rates.all.cases == 0) return "";
  Table table{"Pass rates", {"operator", "cases", "passed", "plain", "weighted", "share"}};
  const auto add_row = [&](const std::string& name, const Tally& tally) {
    table.rows.push_back({name, std::to_string(tally.cases), std::to_string(tally.passed),
                          percent(tally.plain()), percent(tally.weighted()), percent(rates.share(tally))});
  };
  for (const auto& [op, tally] : rates.by_operator) add_row(op, tally);
  add_row("(all)", rates.all);
  const std::string suspects =
      printable(join({rates.failing_alone.begin(), rates.failing_alone.end()}, ", "));
  return table_text(table) + (suspects.empty() ? "" : "Operators that fail on their own: " + suspects + "\n");
}

Json rates_json(const Checks& checks) {
  const Rates rates(checks);
  if (rates.all.cases == 0) return nullptr;
  Json json = tally_json(rates.all);
  json["failing_operators"] = rates.failing_alone;
  json["operators"] = Json::object();
  for (const auto& [op, tally] : rates.by_operator) {
    json["operators"][op] = tally_json(tally);
    json["operators"][op]["share"] = rates.share(tally);
  }
  return json;
}

}  // namespace tools
