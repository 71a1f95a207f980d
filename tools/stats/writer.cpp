#include "stats/writer.hpp"

#include "stats/csv.hpp"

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

  std::string text = "domain,name,min,max,avg,total,count\n";
  for (const auto& [gate, timing] : rows) {
    text += csv_field(gate.domain) + ',' + csv_field(gate.name);
    const uint64_t average = timing.count == 0 ? 0 : timing.total / timing.count;
    for (const uint64_t figure : {timing.min, timing.max, average, timing.total, timing.count}) {
      text += ',' + std::to_string(figure);
    }
    text += '\n';
  }
  return text;
}

}  // namespace tools::stats
