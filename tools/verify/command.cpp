#include "verify/command.hpp"

#include <algorithm>

#include "package/environment.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "support/text.hpp"
#include "values/npz.hpp"
#include "verify/evidence.hpp"
#include "verify/file_watch.hpp"
#include "verify/instruction_sets.hpp"

namespace tools {
namespace {

constexpr size_t kExcerptBytes = 100;
constexpr size_t kErrorLines = 10;

struct Side {
  std::string name;
  Exit exit{};
  fs::path output{};
  fs::path errors{};
  std::map<fs::path, fs::path> files{};  // each file that it wrote, and a copy
  std::optional<std::string> objection{};
};

// Both sides must read the same input, and only a file can be read twice.
fs::path standard_input() {
  std::error_code closed;
  return fs::is_regular_file("/dev/stdin", closed) ? "/dev/stdin" : "/dev/null";
}

Side run_side(const std::string& name, const Package& package, const std::vector<std::string>& command,
              const std::string& isa, const fs::path& scratch) {
  const fs::path folder = scratch / replace_all(name, " ", "-");
  create_folder(folder);
  Side side{.name = name, .output = folder / "stdout", .errors = folder / "stderr"};
  Process process = command_in_package(package, command, folder);
  process.input_file = standard_input();
  process.output_file = side.output;
  process.error_file = side.errors;
  process.environment["PYTHONDONTWRITEBYTECODE"] = "1";  // which only the first side would write
  if (environment_variable("WHITTLE_SEED").empty()) process.environment["WHITTLE_SEED"] = "0";
  if (!isa.empty()) process.environment["WHITTLE_ISA"] = isa;
  const Evidence evidence(package, process, folder);
  const FileWatch watch(command, scratch);
  side.exit = run_process(process);
  side.objection = evidence.objection();
  for (const fs::path& file : watch.written_files()) {
    const fs::path copy = folder / std::to_string(side.files.size());
    fs::copy_file(file, copy);
    side.files[file] = copy;
  }
  return side;
}

// The line that holds the byte, or its part near the byte.
std::string excerpt(std::string_view text, size_t at) {
  if (at >= text.size()) return "(the end)";
  const size_t line_start = text.substr(0, at).rfind('\n') + 1;
  const size_t start = std::max(line_start, at - std::min(at, kExcerptBytes / 2));
  const std::string_view part = text.substr(start, kExcerptBytes);
  return printable(part.substr(0, part.find('\n')));
}

// Nothing if the files are equal.
std::optional<std::string> first_difference(const fs::path& our_file, const fs::path& their_file) {
  const MappedFile our_map(our_file);
  const MappedFile their_map(their_file);
  const std::string_view ours = our_map.bytes();
  const std::string_view theirs = their_map.bytes();
  if (ours == theirs) return std::nullopt;
  const auto at = static_cast<size_t>(std::ranges::mismatch(ours, theirs).in1 - ours.begin());
  if (ours.find('\0') != std::string_view::npos || theirs.find('\0') != std::string_view::npos) {
    return fmt::format("differs from byte {} on; it has {} bytes with the package and {} with the full build",
                       at, ours.size(), theirs.size());
  }
  return fmt::format("differs in line {}\n  package:    {}\n  full build: {}",
                     std::ranges::count(ours.substr(0, at), '\n') + 1, excerpt(ours, at),
                     excerpt(theirs, at));
}

// Returns false if they are not numpy's files.
bool compare_arrays(const fs::path& name, const fs::path& ours, const fs::path& theirs, Check& check) {
  if (name.extension() != ".npy" && name.extension() != ".npz") return false;
  try {
    for (Difference& difference : compare_values(read_arrays(ours), read_arrays(theirs), check.tolerance)) {
      difference.name = name.string() + (difference.name.empty() ? "" : ":" + difference.name);
      check.differences.push_back(std::move(difference));
    }
    return true;
  } catch (const Error&) {
    return false;
  }
}

void compare_files(const Side& ours, const Side& theirs, Check& check) {
  for (const auto& [name, copy] : ours.files) {
    const auto other = theirs.files.find(name);
    if (other == theirs.files.end()) continue;
    const std::optional<std::string> difference = first_difference(copy, other->second);
    if (difference && !compare_arrays(name, copy, other->second, check)) {
      check.errors.push_back(fmt::format("the file {} {}", printable(name.string()), *difference));
    }
  }
}

void check_side(const Side& side, const Side& other, Check& check) {
  if (!side.exit.ok()) {
    std::string error = fmt::format("with the {}, it {}", side.name, side.exit.describe());
    for (const std::string& line : split(last_lines(read_file(side.errors), kErrorLines), '\n'))
      error += "\n  " + printable(line);
    check.errors.push_back(error);
  }
  if (side.objection) check.errors.push_back(fmt::format("with the {}, {}", side.name, *side.objection));
  for (const auto& [name, copy] : side.files) {
    if (other.files.contains(name)) continue;
    check.errors.push_back(
        fmt::format("the file {} was written only with the {}", printable(name.string()), side.name));
  }
}

}  // namespace

Check verify_command(const Package& package, const Package& reference,
                     const std::vector<std::string>& command, const std::optional<Tolerance>& tolerance) {
  const TemporaryFolder scratch;
  const std::string isa = join(instruction_sets(package), ",");
  const Side ours = run_side("package", package, command, isa, scratch.path());
  const Side theirs = run_side("full build", reference, command, isa, scratch.path());

  Check check{.kind = "command", .name = join(command, " "), .against = kFullBuild, .tolerance = tolerance};
  check.compared = "status, output and " + counted(ours.files.size(), "file");
  check_side(ours, theirs, check);
  check_side(theirs, ours, check);
  if (const auto difference = first_difference(ours.output, theirs.output)) {
    check.errors.push_back("standard output " + *difference);
  }
  compare_files(ours, theirs, check);
  if (!check.ok()) return check;
  // It is where programs put times and paths.
  if (const auto difference = first_difference(ours.errors, theirs.errors))
    warn("standard error {}", *difference);
  if (ours.files.empty() && fs::is_empty(ours.output)) {
    warn("the command printed nothing and wrote no file here, so only its exit status was compared");
  }
  return check;
}

}  // namespace tools
