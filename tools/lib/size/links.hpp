// A broken link must not pass for a file of no bytes.
#pragma once

#include <filesystem>
#include <vector>

namespace tools::size {

// Throws Error for a link that installing the folder will not mend. Unless `any_file_counts`, only those
// matter that stand where a program or library would.
void check_links(const std::filesystem::path& root, const std::vector<std::filesystem::path>& broken_links,
                 bool any_file_counts);

}  // namespace tools::size
