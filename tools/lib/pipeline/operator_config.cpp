#include "pipeline/operator_config.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "package/operators.hpp"
#include "pipeline/keep.hpp"
#include "settings/json_file.hpp"
#include "stats/saved_text.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

using Types = std::set<std::string>;  // as gates name them; empty for all

std::string trimmed(const std::string& text) {
  const size_t start = text.find_first_not_of(" \t\r");
  return start == std::string::npos ? "" : text.substr(start, text.find_last_not_of(" \t\r") + 1 - start);
}

const std::map<std::string, std::string>& type_names() {
  static const std::map<std::string, std::string> kNames = {{"float", "f32"},
                                                            {"double", "f64"},
                                                            {"MLFloat16", "f16"},
                                                            {"BFloat16", "bf16"},
                                                            {"int8_t", "i8"},
                                                            {"int16_t", "i16"},
                                                            {"int32_t", "i32"},
                                                            {"int64_t", "i64"},
                                                            {"uint8_t", "u8"},
                                                            {"uint16_t", "u16"},
                                                            {"uint32_t", "u32"},
                                                            {"uint64_t", "u64"},
                                                            {"bool", "bool"},
                                                            {"std::string", "string"},
                                                            {"Float8E4M3FN", "f8e4m3fn"},
                                                            {"Float8E4M3FNUZ", "f8e4m3fnuz"},
                                                            {"Float8E5M2", "f8e5m2"},
                                                            {"Float8E5M2FNUZ", "f8e5m2fnuz"},
                                                            {"Int4x2", "i4"},
                                                            {"UInt4x2", "u4"},
                                                            {"Int2x4", "i2"},
                                                            {"UInt2x4", "u2"},
                                                            {"Float4E2M1x2", "f4e2m1"},
                                                            {"Float8E8M0", "f8e8m0"}};
  return kNames;
}

// The types may stand at any depth, as in {"custom": [["float", "int64_t"]]}.
void add_types(const Json& json, Types& types) {
  if (json.is_structured()) {
    for (const Json& item : json) add_types(item, types);
    return;
  }
  const auto known = type_names().find(json.is_string() ? json.get<std::string>() : json.dump());
  if (known == type_names().end()) fail("{} is not one of onnxruntime's types", json.dump());
  types.insert(known->second);
  // Half precision is computed in f32.
  if (known->second.ends_with("f16")) types.insert("f32");
}

// A list that was made from an optimized model names what onnxruntime fused, while the model that is loaded
// here may be the original. The runtime's own table of expansions covers the rest.
std::vector<std::string> sources_of_fusion(const std::string& name) {
  static const std::map<std::string, std::string> kSources = {
      {"Conv", "BatchNormalization"},
      {"FusedConv", "BatchNormalization"},
      {"Gemm", "MatMul Add"},
      {"FusedMatMul", "Div"},
      {"Gelu", "Erf Div Add Mul"},
      {"BiasGelu", "Erf Div Add Mul"},
      {"FastGelu", "Tanh Pow Add Mul"},
      {"QuickGelu", "Sigmoid Mul"},
      {"LayerNormalization", "ReduceMean Sub Pow Add Sqrt Div Mul"},
      {"SkipLayerNormalization", "ReduceMean Sub Pow Add Sqrt Div Mul"}};
  return kSources.contains(name) ? split(kSources.at(name), ' ') : std::vector<std::string>();
}

// Splits at the commas that are outside braces.
std::vector<std::string> entries_of(const std::string& list) {
  std::vector<std::string> entries(1);
  int depth = 0;
  for (const char c : list) {
    depth += static_cast<int>(c == '{') - static_cast<int>(c == '}');
    if (depth < 0 || depth > 8) break;
    if (c == ',' && depth == 0) {
      entries.emplace_back();
    } else {
      entries.back() += c;
    }
  }
  if (depth != 0) fail("its braces do not match");
  return entries;
}

class Config {
 public:
  explicit Config(const Package& instrumented)
      : instrumented_(instrumented), operators_(operators_of(instrumented)) {}

  void read_line(const std::string& line) {
    const std::vector<std::string> fields = split(line, ';');
    if (line.starts_with("!globally_allowed_types;")) {
      for (const std::string& name : split(fields.at(1), ',')) add_types(trimmed(name), global_types_);
    } else if (line == "!no_ops_specified_means_all_ops_are_required") {
      empty_means_all_ = true;
    } else if (fields.size() != 3 ||
               trimmed(fields[1]).find_first_not_of("0123456789, ") != std::string::npos) {
      fail("it should be DOMAIN;OPSET;OPERATOR,OPERATOR...");
    } else {
      for (const std::string& entry : entries_of(fields[2])) add_operator(trimmed(fields[0]), entry);
    }
  }

  [[nodiscard]] Gates gates(const fs::path& file) {
    if (!unknown_.empty()) {
      warn("{} lists {}, which Whittle lacks. A model that has one will be refused", file.string(),
           printable(join({unknown_.begin(), unknown_.end()}, ", ")));
    }
    if (listed_.empty() && (!empty_means_all_ || !unknown_.empty()))
      fail("{} lists no operator to keep", file.string());
    if (listed_.empty()) {
      for (const auto& [name, op] : operators_) listed_[op.gate];
    }
    std::vector<std::string> patterns = {"passes/*", "features/*"};
    // onnxruntime removes these before it makes the list.
    for (const char* removed : {"ai.onnx.Identity", "ai.onnx.Dropout"})
      patterns.push_back(operators_.at(removed).gate);
    const Gates all = all_gates(instrumented_);
    for (const auto& [gate, own_types] : listed_) {
      const Types& types = own_types.empty() ? global_types_ : own_types;
      std::vector<std::string> fitting;
      bool has_typed = false;
      for (const stats::Gate& variant : matching_gates(gate, all, "the runtime")) {
        const Types needed = types_of(variant.name);
        if (needed.empty() && variant.name == base_name(variant.name)) continue;
        if (!std::ranges::includes(types, needed)) continue;
        fitting.push_back(gate_text(variant));
        has_typed |= !needed.empty();
      }
      // Its gates may be for another operand's type than the list gives.
      if (!has_typed) fitting = {gate};
      std::ranges::copy(fitting, std::back_inserter(patterns));
    }
    return kept_gates(patterns, instrumented_);
  }

 private:
  static Types types_of(const std::string& gate) {
    const size_t start = gate.find('<');
    Types types;
    if (start == std::string::npos) return types;
    for (const std::string& label : split(gate.substr(start + 1, gate.find('>') - start - 1), ',')) {
      if (std::ranges::any_of(type_names(), [&](const auto& known) { return known.second == label; }))
        types.insert(label);
    }
    return types;
  }

  void add_operator(std::string domain, const std::string& entry) {
    const size_t brace = entry.find('{');
    const std::string name = trimmed(entry.substr(0, brace));
    if (name.empty()) return;
    Types types;
    if (brace != std::string::npos) add_types(Json::parse(entry.substr(brace)), types);
    // onnxruntime's own layout for the CPU has operators of the usual names, and two that convert.
    if (domain == "com.microsoft.nchwc" && name.starts_with("Reorder")) return;
    if (domain.empty() || domain == "com.microsoft.nchwc") domain = "ai.onnx";
    const auto found = operators_.find(domain + '.' + name);
    if (found == operators_.end()) return void(unknown_.insert(domain + '.' + name));
    // Of two mentions, one without types stands for all.
    const auto [listed, is_new] = listed_.try_emplace(found->second.gate, types);
    if (types.empty()) listed->second.clear();
    if (!listed->second.empty()) listed->second.merge(types);
    for (const std::string& source : sources_of_fusion(name)) {
      Types& kept = listed_.try_emplace(operators_.at("ai.onnx." + source).gate, Types{"f32"}).first->second;
      if (!kept.empty()) kept.insert("f32");
    }
  }

  const Package& instrumented_;
  std::map<std::string, Operator> operators_;
  std::map<std::string, Types> listed_;  // by gate
  std::set<std::string> unknown_;
  Types global_types_;
  bool empty_means_all_ = false;
};

}  // namespace

bool is_operator_config(const fs::path& file) {
  if (file.extension() == ".config") return true;
  if (file.extension() == ".csv" || !fs::is_regular_file(file)) return false;
  constexpr size_t kEnough = 4096;
  const std::string start =
      '\n' + stats::decode_text(std::string(MappedFile(file).bytes().substr(0, kEnough)));
  return std::ranges::any_of(
      std::array{"\nai.onnx;", "\nai.onnx.ml;", "\ncom.microsoft;", "\n!globally_allowed_types;"},
      [&](const char* mark) { return start.find(mark) != std::string::npos; });
}

Gates gates_of_operator_config(const fs::path& file, const Package& instrumented) {
  Config config(instrumented);
  size_t number = 0;
  const std::string text =
      replace_all(replace_all(stats::decode_text(read_file(file)), "\r\n", "\n"), "\r", "\n");
  for (const std::string& whole_line : split(text, '\n')) {
    ++number;
    const std::string line = trimmed(whole_line);
    try {
      if (!line.empty() && !line.starts_with('#')) config.read_line(line);
    } catch (const Json::exception& error) {
      fail("{}, line {}: {}", file.string(), number, json_error_text(error));
    } catch (const Error& error) {
      fail("{}, line {}: {}", file.string(), number, error.what());
    }
  }
  return config.gates(file);
}

}  // namespace tools::build
