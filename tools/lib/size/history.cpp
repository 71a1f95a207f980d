#include "size/history.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "settings/json_file.hpp"
#include "stats/saved_text.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

constexpr int kHistoryFormat = 1;

// Empty if that fails.
std::vector<std::string> ask_git(std::vector<std::string> arguments) {
  std::vector<std::string> lines;
  if (find_program("git").empty()) return lines;
  arguments.insert(arguments.begin(), "git");
  const Exit exit = run_process({.arguments = arguments,
                                 .on_line = [&](std::string_view line) { lines.emplace_back(line); },
                                 .error_file = "/dev/null"});
  return exit.ok() ? lines : std::vector<std::string>();
}

Moment this_moment(const fs::path& history, const Sizes& sizes) {
  const std::vector<std::string> commit =
      ask_git({"log", "-1", "--no-show-signature", "--format=%H%n%cI%n%s"});
  if (commit.size() < 2)
    return {"", fmt::format("{:%FT%T}Z", fmt::gmtime(std::time(nullptr))), "", false, sizes};
  const bool modified =
      std::ranges::any_of(ask_git({"diff", "--name-only", "HEAD"}),
                          [&](const fs::path& name) { return name.filename() != history.filename(); });
  return {commit[0], commit[1], commit.size() > 2 ? commit[2] : "", modified, sizes};
}

std::string line_of(const Moment& moment) {
  Json json = {{"format", kHistoryFormat},
               {"commit", moment.commit},
               {"date", moment.date},
               {"subject", moment.subject},
               {"modified", moment.modified}};
  for (const Measure& measure : kMeasures) json[measure.name] = moment.sizes.*measure.bytes;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Moment parse_moment(const std::string& line) {
  const Json json = Json::parse(line);
  if (json.value("format", 1) > kHistoryFormat)
    fail("it has format {}: use a newer version of Whittle", json["format"].dump());
  if (has_fractions(json)) fail("it holds a number that is not whole");
  Moment moment{json.at("commit"), json.at("date"), json.value("subject", ""), json.value("modified", false)};
  for (const Measure& measure : kMeasures) json.at(measure.name).get_to(moment.sizes.*measure.bytes);
  return moment;
}

// Two branches that each added a line are in conflict, and both lines are right.
bool says_nothing(std::string_view line) {
  return line.find_first_not_of(" \t\r") == std::string_view::npos || line.starts_with("<<<<<<<") ||
         line.starts_with("|||||||") || line.starts_with("=======") || line.starts_with(">>>>>>>");
}

}  // namespace

std::vector<Moment> add_to_history(const fs::path& file, const Sizes& sizes) {
  const Moment now = this_moment(file, sizes);
  const fs::path lock_file =
      layout::cache() / "locks" / sha256(fs::weakly_canonical(fs::absolute(file)).string());
  create_folder(lock_file.parent_path());
  const FileLock lock(lock_file);
  std::vector<Moment> history;
  std::vector<std::string> lines;  // kept as they are, with any keys that others added
  bool replaced = false;
  size_t number = 0;
  for (std::string& line :
       split(fs::is_regular_file(file) ? stats::decode_text(read_file(file)) : "", '\n')) {
    ++number;
    if (says_nothing(line)) continue;
    try {
      history.push_back(parse_moment(line));
    } catch (const Json::exception& error) {
      fail("{} is not a history of sizes: line {}: {}", file.string(), number, json_error_text(error));
    } catch (const Error& error) {
      fail("{} is not a history of sizes: line {}: {}", file.string(), number, error.what());
    }
    lines.push_back(line.substr(0, line.find_last_not_of('\r') + 1));
    if (now.commit.empty() || history.back().commit != now.commit || history.back().modified != now.modified)
      continue;
    history.back() = now;
    lines.back() = line_of(now);
    replaced = true;
  }
  if (!replaced) {
    history.push_back(now);
    lines.push_back(line_of(now));
  }
  write_file_atomically(file, join(lines, "\n") + '\n');
  return history;
}

}  // namespace tools::size
