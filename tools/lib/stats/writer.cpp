#include "stats/writer.hpp"

#include "stats/row.hpp"

namespace tools::stats {

std::string csv_text(const Stats& stats) {
  std::map<Gate, Timing> rows = stats.gates;
  const auto reserved = [&](const char* domain, const std::string& name) { rows[{domain, name}].count = 1; };
  reserved("cc.format", std::to_string(kFormat));
  for (const Source& source : stats.sources) reserved("cc.source", source.project + ' ' + source.hash);
  for (const auto& [hash, model] : stats.models) {
    for (const std::string& path : model.paths) reserved("cc.model", hash + ' ' + path);
    for (const Gate& gate : model.needs) reserved("cc.need", hash + ' ' + gate.domain + ' ' + gate.name);
  }
  for (const Gate& gate : stats.unoptimized) reserved("cc.unoptimized", gate.domain + ' ' + gate.name);
  for (const Gate& gate : stats.late) reserved("cc.late", gate.domain + ' ' + gate.name);
  for (const auto& [gate, hashes] : stats.bodies) {
    for (const std::string& hash : hashes) reserved("cc.body", hash + ' ' + gate.domain + ' ' + gate.name);
  }

  std::string text = std::string(kHeader);
  for (const auto& [gate, timing] : rows) text += row_text(gate.domain, gate.name, timing);
  return text;
}

}  // namespace tools::stats
