#include "size/size_report.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/report.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

void print_row(const std::string& name, size_t name_width, const char* measure, const SizePair& sizes) {
  fmt::print("{:{}}  {:8}  {:>11}  {:>11}  {:>11}  {:>+7.1f}%\n", name, name_width, measure,
             with_commas(sizes.full), with_commas(sizes.minimized),
             (sizes.difference() > 0 ? "+" : "") + with_commas(sizes.difference()), sizes.percent());
}

Json json_of(const SizePair& sizes) {
  return {{"full", sizes.full},
          {"minimized", sizes.minimized},
          {"difference", sizes.difference()},
          {"percent", std::round(sizes.percent() * 100) / 100}};
}

}  // namespace

void print_size_table(const std::vector<LibrarySizes>& sizes, const Package& package,
                      const Package& reference) {
  size_t width = 0;
  for (const LibrarySizes& library : sizes) width = std::max(width, library.path.string().size());
  fmt::print("{:{}}  {:8}  {:>11}  {:>11}  {:>11}  {:>8}\n", "", width, "bytes", "full", "minimized",
             "difference", "percent");
  for (const LibrarySizes& library : sizes) {
    print_row(library.path.string(), width, "file", library.file);
    print_row("", width, "sections", library.sections);
  }
  if (package.manifest && reference.manifest && package.manifest->isa != reference.manifest->isa) {
    fmt::print("Instruction sets: {} in the full build, {} in the package.\n",
               printable(join(reference.manifest->isa, ",")), printable(join(package.manifest->isa, ",")));
  }
}

void print_size_json(const std::vector<LibrarySizes>& sizes, const Package& package, const Package& reference,
                     bool ok) {
  Json libraries = Json::array();
  for (const LibrarySizes& library : sizes) {
    libraries.push_back({{"path", library.path.string()},
                         {"ok", !library.grew()},
                         {"file", json_of(library.file)},
                         {"sections", json_of(library.sections)}});
  }
  print_json({{"ok", ok},
              {"package", package.root.string()},
              {"reference", reference.root.string()},
              {"libraries", libraries}});
}

}  // namespace tools
