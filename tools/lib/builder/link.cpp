#include "builder/link.hpp"

#include <algorithm>
#include <iomanip>
#include <set>
#include <sstream>
#include <utility>

#include "binary/ordered_objects.hpp"
#include "support/error.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

constexpr size_t kMessageLines = 10;

// Removes the version scripts, however the options are split among -Wl and -Xlinker.
std::vector<std::string> without_version_scripts(const std::vector<std::string>& words) {
  bool is_its_value = false;
  const auto stays = [&](const std::string& option) {
    if (std::exchange(is_its_value, false)) return false;
    if (!option.starts_with("--version-script") && !option.starts_with("-version-script")) return true;
    is_its_value = option.find('=') == std::string::npos;
    return false;
  };
  std::vector<std::string> kept;
  for (size_t at = 0; at < words.size(); ++at) {
    if (words[at] == "-Xlinker" && at + 1 < words.size()) {
      if (stays(words[++at])) kept.insert(kept.end(), {"-Xlinker", words[at]});
    } else if (words[at].starts_with("-Wl,")) {
      for (const std::string& option : split(words[at].substr(4), ',')) {
        if (stays(option)) kept.push_back("-Wl," + option);
      }
    } else if (!std::exchange(is_its_value, false)) {
      kept.push_back(words[at]);
    }
  }
  return kept;
}

std::optional<std::string> failure_of(Process process) {
  std::string messages;
  process.on_line = [&](std::string_view line) { messages.append(line).append("\n"); };
  process.errors_to_output = true;
  if (run_process(process).ok()) return std::nullopt;
  return last_lines(messages, kMessageLines);
}

}  // namespace

Link::Link(const fs::path& record) {
  const std::vector<std::string> words = split(read_file(record), '\0');
  folder_ = words.at(0);
  for (size_t at = 1; at < words.size(); ++at) {
    if (words[at] == "-o") {
      output_ = folder_ / words.at(++at);
    } else if (!words[at].empty()) {
      words_.push_back(words[at]);
    }
  }
}

std::optional<Link> Link::find(const fs::path& records, const fs::path& name) {
  std::optional<Link> found;
  std::error_code no_links;
  for (const fs::directory_entry& record : fs::directory_iterator(records, no_links)) {
    Link link(record);
    if (link.output_.filename() != name) continue;
    if (found || !fs::exists(link.output_) || fs::last_write_time(link.output_) > record.last_write_time())
      return std::nullopt;
    found = std::move(link);
  }
  return found;
}

std::optional<std::string> Link::repeat(const fs::path& result, const fs::path& version_script,
                                        bool with_lto) const {
  std::vector<std::string> words = version_script.empty() ? words_ : without_version_scripts(words_);
  if (!version_script.empty())
    words.insert(words.end(), {"-Xlinker", "--version-script=" + version_script.string()});
  if (with_lto && std::erase(words, "-fno-lto") != 0) {
    words.insert(words.end(), {"-flto", "-ffat-lto-objects", "-ffunction-sections", "-fdata-sections", "-w",
                               "-fdebug-prefix-map=" + folder_.string() + "=."});
  }
  words.insert(words.end(), {"-o", result});
  return failure_of({.arguments = words, .folder = folder_});
}

void Link::archive(const std::string& archiver, const fs::path& result) const {
  std::vector<std::string> inputs;
  for (const std::string& word : words_) {
    std::istringstream listed(word.starts_with('@') ? read_file(folder_ / word.substr(1)) : "");
    for (std::string inner; listed >> std::quoted(inner);) inputs.push_back(inner);
    inputs.push_back(word);
  }
  // Members keep the order of the link, which is that of their constructors. ar's own merging reverses it.
  const TemporaryFolder scratch;
  std::vector<std::string> command = {archiver, "qcD", scratch.path() / "all.a"};
  std::set<std::string> merged;
  for (const std::string& input : inputs) {
    if (input.starts_with('-')) continue;
    if (input.ends_with(".o")) command.push_back(input);
    // CMake gives the libraries that it built by relative paths, and those of the system by absolute ones.
    if (!input.ends_with(".a") || input.starts_with('/') || !merged.insert(input).second) continue;
    for (const fs::path& member :
         unpack_members(folder_ / input, scratch.path() / std::to_string(merged.size())))
      command.push_back(member);
  }
  const std::optional<std::string> failure = failure_of({.arguments = command, .folder = folder_});
  if (failure) fail("cannot make {}:\n{}", result.filename().string(), *failure);
  fs::copy_file(scratch.path() / "all.a", result);
}

}  // namespace tools::build
