// The large entries of the cache, which are removed when it grows too large. Each has a small file whose time
// tells when it was last used, and on which every command that uses it holds a shared lock.
#pragma once

#include <array>
#include <filesystem>

namespace tools {

// The folders of the cache that hold such entries.
inline constexpr std::array kEvictedKinds = {"annotated", "builds",  "references",
                                             "rejected",  "runners", "trees"};

std::filesystem::path usage_file(const std::filesystem::path& entry);

// Keeps the entry, which need not exist yet, from being removed until this process ends. Returns it. Any path
// that is no such entry is only returned.
std::filesystem::path held(std::filesystem::path entry);

}  // namespace tools
