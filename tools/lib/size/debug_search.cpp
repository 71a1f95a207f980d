#include "size/debug_search.hpp"

#include <zlib.h>

#include <algorithm>

#include "binary/formats.hpp"
#include "package/package.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tools::size {
namespace {

using Paths = std::vector<fs::path>;

uint32_t checksum(std::string_view bytes) {
  return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

bool belongs_to(const fs::path& candidate, const fs::path& file, const BinarySummary& binary,
                bool was_named) {
  std::error_code unreadable;
  if (!fs::is_regular_file(candidate, unreadable) || fs::equivalent(candidate, file)) return false;
  const MappedFile mapped(candidate);
  if (!is_readable_code(mapped.bytes())) return false;
  const BinarySummary theirs = summarize_binary(candidate);
  if (!binary.build_id.empty()) return theirs.build_id == binary.build_id;
  if (candidate.filename() == binary.debug_link) return checksum(mapped.bytes()) == binary.debug_link_crc;
  if (theirs.code_digest != 0) return theirs.code_digest == binary.code_digest;
  // Nothing but its layout ties such a debug file to a build, so the user has to name it.
  return was_named && theirs.machine == binary.machine && theirs.layout == binary.layout;
}

std::string key_of(const BinarySummary& binary) {
  return binary.build_id.empty() ? std::to_string(binary.code_digest) : binary.build_id;
}

Paths usual_places(const fs::path& file, const BinarySummary& binary) {
  const fs::path folder = fs::canonical(file).parent_path();
  Paths places;
  // The package that it is in, and at last /usr/lib/debug.
  for (fs::path above = folder; binary.build_id.size() > 2; above = above.parent_path()) {
    places.push_back(debug_file(above.has_relative_path() ? above : "/usr", binary.build_id));
    if (!above.has_relative_path()) break;
  }
  // Packages for other systems than Linux have a copy with symbols there.
  places.push_back(folder.parent_path() / "lib/debug" / (file.filename().string() + ".debug"));
  if (const fs::path link = fs::path(binary.debug_link).filename(); !link.empty()) {
    places.insert(places.end(), {folder / link, folder / ".debug" / link,
                                 "/usr/lib/debug" / folder.relative_path() / link});
  }
  return places;
}

}  // namespace

DebugSearch::DebugSearch(Paths places) : places_(std::move(places)) {
  for (const fs::path& place : places_) {
    if (!fs::is_directory(place)) continue;
    for (const fs::path& name : files_under(place)) {
      try {
        if (name.extension() == ".o" || !is_readable_code(MappedFile(place / name).bytes())) continue;
        const BinarySummary found = summarize_binary(place / name);
        by_key_.emplace(key_of(found), place / name);
        by_key_.emplace(name.filename(), place / name);
      } catch (const Error&) {
        continue;  // a build folder may hold anything, such as a test's damaged input
      }
    }
  }
}

fs::path DebugSearch::find(const fs::path& file, const BinarySummary& binary) {
  if (binary.has_line_tables || binary.layout.empty()) return {};
  Paths candidates = places_;
  const std::string name = file.filename();
  for (const std::string& key : {key_of(binary), binary.debug_link}) {
    for (auto [next, end] = by_key_.equal_range(key); next != end; ++next) candidates.push_back(next->second);
  }
  std::ranges::copy(usual_places(file, binary), std::back_inserter(candidates));
  fs::path found;
  for (const fs::path& candidate : candidates) {
    if (!belongs_to(candidate, file, binary, std::ranges::count(places_, candidate) != 0)) continue;
    // A folder may hold a stripped copy too.
    if (summarize_binary(candidate).has_line_tables) return candidate;
    if (found.empty()) found = candidate;
  }
  if (found.empty() && !places_.empty()) {
    warn("--debug has no symbols for {}{}", name,
         binary.build_id.empty() ? "" : ", whose build id is " + binary.build_id);
  }
  return found;
}

}  // namespace tools::size
