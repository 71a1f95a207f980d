#include "size/comparison.hpp"

#include <algorithm>

#include "builder/reference.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tools::size {
namespace {

// Whether cc-build --app left this program out, since it needs exports that the package no longer has.
bool is_left_out(const Subject& subject, const std::string& name) {
  return std::ranges::any_of(subject.packages, [&](const Package& package) {
    return package.manifest && package.manifest->choices.contains("left_out") &&
           std::ranges::count(package.manifest->choices.at("left_out"), name) != 0;
  });
}

Subject measure_reference(const Subject& subject, const std::vector<fs::path>& chosen,
                          const std::vector<fs::path>& ignored) {
  if (chosen.empty()) return measure({find_reference(subject.packages.at(0), {}).root});
  Subject reference = measure(chosen, ignored);
  // This warns if the two were not built alike.
  if (reference.is_full_build() && !subject.packages.empty()) find_reference(subject.packages[0], chosen[0]);
  return reference;
}

// Leaves only the counterpart of a single file, under that file's name.
void narrow_to(const File& file, Subject& reference) {
  auto found = reference.single_file
                   ? reference.files.begin()
                   : std::ranges::find(reference.files, file.path.filename(),
                                       [](const File& other) { return other.path.filename(); });
  if (found == reference.files.end())
    fail("{} has no file named {}", reference.roots[0].string(), file.path.filename().string());
  File counterpart = std::move(*found);
  counterpart.name = file.name;
  counterpart.counts = true;
  reference.files = {std::move(counterpart)};
}

}  // namespace

Comparison compare(Subject& subject, const std::vector<fs::path>& chosen,
                   const std::vector<fs::path>& ignored) {
  Comparison comparison{measure_reference(subject, chosen, ignored)};
  Subject& reference = comparison.reference;
  if (subject.single_file) narrow_to(subject.files[0], reference);
  // A full build has nothing to say of a product's other files.
  const bool by_package = reference.is_full_build() && !subject.single_file;
  std::map<std::string, const File*> unmatched;
  for (const File& file : reference.files) unmatched[file.name] = &file;
  for (File& file : subject.files) {
    if (by_package && (!file.is_code() || (subject.roots.size() > 1 && !file.of_package))) continue;
    const std::string& name = by_package ? file.in_folder : file.name;
    auto match = unmatched.extract(name);
    if (const std::string stem = without_version(name); !match && file.is_code()) {
      for (auto next = unmatched.lower_bound(stem); next != unmatched.end() && next->first.starts_with(stem);
           ++next) {
        if (without_version(next->first) != stem ||
            std::ranges::count(subject.files, next->first, &File::name) != 0)
          continue;
        match = unmatched.extract(next);
        break;
      }
    }
    if (!match) {
      if (by_package) warn("{} is not in the full build, so it is not compared", file.name);
      continue;
    }
    const File& other = *match.mapped();
    if (file.binary.machine != 0 && other.binary.machine != 0 &&
        other.binary.machine != file.binary.machine) {
      fail("{} is for another architecture than {}: name a matching build with --reference",
           file.path.string(), other.path.string());
    }
    file.before = other.sizes;
  }
  if (by_package && unmatched.size() == reference.files.size()) {
    fail("{} and {} have no library or program in common", subject.roots[0].string(),
         reference.roots[0].string());
  }
  for (const auto& [name, file] : unmatched) {
    if (file->is_code() && !is_left_out(subject, name))
      comparison.missing.push_back({.path = file->path, .name = name, .kind = file->kind});
  }
  return comparison;
}

}  // namespace tools::size
