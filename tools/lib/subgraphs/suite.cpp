#include "subgraphs/suite.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runner/case_folders.hpp"
#include "settings/json_file.hpp"
#include "support/error.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

constexpr size_t kOperatorsInName = 4;

fs::path lock_file(const fs::path& folder) {
  create_folder(folder);
  return folder / ".lock";
}

Json read_meta(const fs::path& file) { return read_json_file(file, "a case's description", kCaseFormat); }

std::string case_name(const Piece& piece) {
  std::vector<std::string> ops;
  for (const size_t node : piece.nodes) {
    const std::string& op = piece.view->node(node).op;
    if (ops.size() < kOperatorsInName && std::ranges::count(ops, op) == 0) ops.push_back(op);
  }
  std::string name;
  for (const std::string& op : ops) name += op + "-";
  if (piece.identity.extractor == "pattern") name += fmt::format("{}ops-", piece.nodes.size());
  return name + piece.identity.hash;
}

void count_operators(const Operation& node, std::map<std::string, int>& counts) {
  ++counts[node.op];
  for (const Attribute& attribute : node.attributes) {
    if (!attribute.body) continue;
    for (const Operation& inner : attribute.body->nodes) count_operators(inner, counts);
  }
}

Json new_meta(const Piece& piece, const MadeCase& made) {
  std::map<std::string, int> operators;
  for (const size_t node : piece.nodes) count_operators(piece.view->node(node), operators);
  Json inputs = Json::array();
  for (size_t i = 0; i < piece.inputs.size(); ++i) {
    const Fact& fact = piece.view->subject().facts.at(piece.inputs[i]);
    inputs.push_back(
        {{"name", made.inputs[0][i].name},
         {"type", fact.value.type == WHITTLE_UNDEFINED ? "" : element_type(fact.value.type).name},
         {"range", {fact.range.min, fact.range.max}},
         {"min_shape", fact.shape()},
         {"max_shape", fact.shape()}});
  }
  const Identity& identity = piece.identity;
  return {
      {"format", kCaseFormat},
      {"extractor", identity.extractor},
      {"dynamic", identity.dynamic},
      {"operators", operators},
      {"weight", 0},
      {"sources", Json::array()},
      {"inputs", inputs},
      {"identity", {{"hash", identity.hash}, {"boundary", identity.boundary}, {"labels", identity.labels}}}};
}

void widen(Json& input, const Fact& fact) {
  const Shape shape = fact.shape();
  if (input.at("min_shape").size() != shape.size()) return;
  input["range"] = {std::min(input.at("range").at(0).get<double>(), fact.range.min),
                    std::max(input.at("range").at(1).get<double>(), fact.range.max)};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    input["min_shape"][axis] = std::min(input["min_shape"][axis].get<int64_t>(), shape[axis]);
    input["max_shape"][axis] = std::max(input.at("max_shape").at(axis).get<int64_t>(), shape[axis]);
  }
}

void add_source(Json& meta, const Source& source, const std::vector<Piece>& pieces) {
  std::map<std::string, Json> sources;
  for (const Json& entry : meta.at("sources")) sources[entry.at("sha256")] = entry;
  sources[source.sha256] = {{"model", fs::path(source.model).filename().string()},
                            {"sha256", source.sha256},
                            {"count", source.count},
                            {"weight", source.weight}};
  double weight = 0;
  meta["sources"] = Json::array();
  for (const auto& [hash, entry] : sources) {
    meta["sources"].push_back(entry);
    weight += entry.at("weight").get<double>();
  }
  meta["weight"] = weight;
  for (const Piece& piece : pieces) {
    for (size_t i = 0; piece.inputs.size() == meta.at("inputs").size() && i < piece.inputs.size(); ++i) {
      for (const Facts* facts : {&piece.view->subject().facts, &piece.view->subject().larger}) {
        if (facts->contains(piece.inputs[i])) widen(meta["inputs"][i], facts->at(piece.inputs[i]));
      }
    }
  }
}

void write_values(const fs::path& folder, const char* kind, const Values& values) {
  for (size_t i = 0; i < values.size(); ++i)
    write_file(folder / fmt::format("{}_{}.pb", kind, i), value_proto(values[i]));
}

}  // namespace

Suite::Suite(fs::path folder, bool keep_weights)
    : folder_(std::move(folder)), keep_weights_(keep_weights), lock_(lock_file(folder_)) {
  for (const fs::path& file : files_under(folder_)) {
    if (file.filename() == "meta.json" && !is_hidden(file)) read_entry(folder_ / file);
  }
}

void Suite::read_entry(const fs::path& meta_file) {
  const Json meta = read_meta(meta_file);
  try {
    const Json& identity = meta.at("identity");
    entries_.push_back({{meta.at("extractor"), meta.at("dynamic"), identity.at("hash"), identity.at("labels"),
                         identity.at("boundary")},
                        meta_file.parent_path()});
    if (meta.at("real_weights") != keep_weights_) {
      fail("{} was made {} --keep-weights, and a suite cannot hold both kinds", folder_.string(),
           keep_weights_ ? "without" : "with");
    }
  } catch (const Json::exception& error) {
    fail("{} is not a case's description: {}", meta_file.string(), json_error_text(error));
  }
}

size_t Suite::place(const Identity& identity) {
  auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.identity.hash == identity.hash && entry.identity.matches(identity);
  });
  if (found == entries_.end())
    found =
        std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.identity.matches(identity); });
  if (found == entries_.end()) found = entries_.insert(found, {identity});
  return static_cast<size_t>(found - entries_.begin());
}

void Suite::add(size_t place, const MadeCase& made, const std::vector<std::string>& passes,
                const Source& source, const std::vector<Piece>& pieces) {
  const Identity& identity = pieces[0].identity;
  Json meta = new_meta(pieces[0], made);
  meta["real_weights"] = keep_weights_;
  if (!passes.empty()) meta["passes"] = passes;
  add_source(meta, source, pieces);

  const TemporaryFolder scratch(folder_);
  const fs::path draft = scratch.path() / "case";
  for (size_t set = 0; set < made.inputs.size(); ++set) {
    const fs::path data = draft / fmt::format("test_data_set_{}", set);
    create_folder(data);
    write_values(data, "input", made.inputs[set]);
    write_values(data, "output", made.outputs[set]);
  }
  write_file(draft / "model.onnx", made.model);
  write_file(draft / "data.json",
             json_text({{"rtol", made.tolerance.relative}, {"atol", made.tolerance.absolute}}));
  write_file(draft / "meta.json", json_text(meta));
  const fs::path folder =
      folder_ / (identity.dynamic ? "dynamic" : "static") / identity.extractor / case_name(pieces[0]);
  create_folder(folder.parent_path());
  fs::rename(draft, folder);
  entries_[place] = {identity, folder};
}

void Suite::extend(size_t place, const Source& source, const std::vector<Piece>& pieces) {
  const fs::path file = entries_[place].folder / "meta.json";
  Json meta = read_meta(file);
  try {
    add_source(meta, source, pieces);
  } catch (const Json::exception& error) {
    fail("{} is not a case's description: {}", file.string(), json_error_text(error));
  }
  write_file_if_changed(file, json_text(meta));
}

std::map<std::string, size_t> Suite::counts() const {
  std::map<std::string, size_t> counts = {{"operator", 0}, {"fused", 0}, {"pattern", 0}};
  for (const Entry& entry : entries_) counts[entry.identity.extractor] += entry.folder.empty() ? 0 : 1;
  return counts;
}

}  // namespace tools::subgraphs
