#include "policy/gate_map.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "settings/json_file.hpp"
#include "sources/copy.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tools::policy {

NLOHMANN_JSON_SERIALIZE_ENUM(Spared, {{Spared::kNo, ""},
                                      {Spared::kDestructor, "destructor"},
                                      {Spared::kCatchBlock, "catch block"},
                                      {Spared::kSignalHandler, "signal handler"},
                                      {Spared::kCpuVariant, "CPU variant"},
                                      {Spared::kCpuSiblings, "CPU siblings"}})

namespace {

constexpr int kGateMapFormat = 1;

Region read_region(const Json& json) {
  Region region{.name = json.at("name"),
                .file = json.at("file"),
                .line = json.at("line"),
                .gated = json.at("gated"),
                .size = json.at("size").get<int32_t>(),
                .hash = json.value("hash", ""),
                .spared = json.value("spared", Spared::kNo),
                .uses = json.at("uses"),
                .writes_files = json.value("writes_files", false),
                .is_case = json.value("case", false),
                .form = json.value("form", "")};
  if (json.contains("function")) region.function = json["function"].get<uint32_t>();
  return region;
}

}  // namespace

fs::path gate_map_path(const fs::path& copy) { return copy / sources::kGateMapFile; }

GateMap read_gate_map(const fs::path& copy) {
  const fs::path file = gate_map_path(copy);
  if (!fs::exists(file))
    fail("{} is not a copy that cc-annotate wrote: it has no {}", copy.string(), file.filename().string());
  const Json json = read_json_file(file, "a map of gates", kGateMapFormat);
  if (has_fractions(json)) fail("{} is damaged: it holds a number that is not whole", file.string());
  GateMap map;
  try {
    map.project = json.at("project");
    map.knows_writers = json.value("knows_writers", false);
    map.freestanding_targets = json.value("freestanding_targets", std::vector<std::string>());
    map.has_file_scope_assembly = json.value("has_file_scope_assembly", false);
    for (const Json& entry : json.at("regions")) map.regions.push_back(read_region(entry));
  } catch (const Json::exception& error) {
    fail("{} is not a map of gates: {}", file.string(), json_error_text(error));
  }
  const auto missing = [&](uint32_t index) { return index >= map.regions.size(); };
  for (const Region& region : map.regions) {
    if (std::ranges::any_of(region.uses, missing) || missing(region.function.value_or(0))) {
      fail("{} is damaged: it refers to a region that it lacks. Run cc-annotate again", file.string());
    }
  }
  return map;
}

// One region a line.
std::string gate_map_text(const GateMap& map) {
  std::string text = fmt::format(R"({{"format": {}, "project": {}, "knows_writers": {}, )"
                                 R"("freestanding_targets": {}, "has_file_scope_assembly": {}, "regions": [)",
                                 kGateMapFormat, Json(map.project).dump(), map.knows_writers,
                                 Json(map.freestanding_targets).dump(), map.has_file_scope_assembly);
  for (const Region& region : map.regions) {
    Json json = {{"name", region.name},   {"file", region.file}, {"line", region.line},
                 {"gated", region.gated}, {"size", region.size}, {"uses", region.uses}};
    if (!region.hash.empty()) json["hash"] = region.hash;
    if (region.function) json["function"] = *region.function;
    if (region.spared != Spared::kNo) json["spared"] = region.spared;
    if (region.writes_files) json["writes_files"] = true;
    if (region.is_case) json["case"] = true;
    if (!region.form.empty()) json["form"] = region.form;
    text += (&region == map.regions.data() ? "\n" : ",\n") +
            json.dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  return text + "\n]}\n";
}

}  // namespace tools::policy
