#include <algorithm>

#include "package/reference.hpp"
#include "size/size_report.hpp"
#include "support/command_line.hpp"
#include "support/error.hpp"
#include "support/report.hpp"

namespace tools {
namespace {

int compare_sizes(const Package& package, const Package& reference, bool json) {
  const std::vector<LibrarySizes> sizes = measure_sizes(package, reference);
  const bool ok = std::ranges::none_of(sizes, &LibrarySizes::grew);
  if (json) {
    print_size_json(sizes, package, reference, ok);
  } else {
    print_size_table(sizes, package, reference);
  }
  for (const LibrarySizes& library : sizes) {
    if (library.grew()) note("error: {} is larger than in the full build", library.path.string());
  }
  if (ok && std::ranges::none_of(sizes, &LibrarySizes::shrank)) {
    warn("nothing shrank: the package is as large as the full build");
  }
  return ok ? kDone : kCheckFailed;
}

}  // namespace
}  // namespace tools

int main(int argc, char** argv) {
  using namespace tools;
  std::filesystem::path package_folder;
  std::filesystem::path reference_folder;
  CommandLine command_line("cc-size", "Compares the size of each library in a package with the full build.",
                           {"cc-size pkg"});
  command_line.option("PKG", "", package_folder, "The package");
  command_line.require("PKG");
  command_line.option("--reference", "PKG", reference_folder,
                      "The full build. Default: one that matches the package");
  return command_line.run(argc, argv, [&] {
    const Package package = open_package(package_folder);
    return compare_sizes(package, find_reference(package, reference_folder), command_line.json());
  });
}
