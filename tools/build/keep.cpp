#include "build/keep.hpp"

#include <algorithm>

#include "codegen/gate_records.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

// A line "PATTERN...: PATTERN...": keeping a gate that matches on the left keeps those on the right.
struct Need {
  std::vector<std::string> causes;
  std::vector<std::string> effects;
};

std::vector<std::string> words(const std::string& text) {
  std::vector<std::string> parts = split(replace_all(replace_all(text, "\r", ""), "\t", " "), ' ');
  std::erase(parts, "");
  return parts;
}

std::vector<Need> read_needs(const fs::path& file) {
  std::vector<Need> needs;
  if (!fs::exists(file)) return needs;
  for (const std::string& line : split(replace_all(read_file(file), "\xef\xbb\xbf", ""), '\n')) {
    const std::string text = line.substr(0, line.find('#'));
    if (words(text).empty()) continue;
    const size_t colon = text.find(':');
    if (colon == std::string::npos) fail("{}: the line '{}' has no colon", file.string(), printable(line));
    needs.push_back({words(text.substr(0, colon)), words(text.substr(colon + 1))});
  }
  return needs;
}

// A case is no use without the gate that leads to its switch.
void add_with_base(const stats::Gate& gate, const Gates& all, Gates& kept) {
  kept.insert(gate);
  if (const stats::Gate base{gate.domain, base_name(gate.name)}; all.contains(base)) kept.insert(base);
}

}  // namespace

Gates kept_gates(const std::vector<std::string>& patterns, const Package& instrumented,
                 const fs::path& source) {
  Gates all;
  for (const Binary& binary : instrumented.binaries) {
    all.merge(codegen::gates_in_object(MappedFile(instrumented.root / binary.path).bytes()));
  }
  Gates kept;
  const auto keep = [&](const std::vector<std::string>& list, const std::string& where) {
    for (const std::string& pattern : list) {
      for (const stats::Gate& gate : matching_gates(pattern, all, where)) add_with_base(gate, all, kept);
    }
  };
  keep(patterns, instrumented.manifest.value_or(Manifest()).project);

  const fs::path file = source / "gate-needs.txt";
  std::vector<Need> needs = read_needs(file);
  const auto applies = [&](const Need& need) {
    return std::ranges::any_of(need.causes, [&](const std::string& cause) {
      return std::ranges::any_of(kept, [&](const stats::Gate& gate) { return gate_matches(cause, gate); });
    });
  };
  for (auto need = std::ranges::find_if(needs, applies); need != needs.end();
       need = std::ranges::find_if(needs, applies)) {
    keep(need->effects, "the project, in " + file.string());
    needs.erase(need);
  }
  return kept;
}

}  // namespace tools::build
