#include "verify/command.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/text.hpp"
#include "values/npz.hpp"
#include "verify/command_peer.hpp"
#include "verify/instruction_sets.hpp"
#include "verify/lost_exports.hpp"
#include "verify/noise.hpp"
#include "verify/side.hpp"
#include "verify/sight.hpp"

namespace tools {
namespace {

constexpr size_t kExcerptBytes = 100;
constexpr size_t kErrorLines = 10;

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

std::optional<Values> arrays_in(const fs::path& name, const fs::path& copy) {
  if (name.extension() != ".npy" && name.extension() != ".npz") return std::nullopt;
  try {
    return read_arrays(copy);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<std::string> faults_of(const Side& side) {
  std::vector<std::string> faults;
  if (!side.trace.exit().ok()) {
    std::string fault = "it " + side.trace.exit().describe();
    for (const std::string& line : split(last_lines(read_file(side.errors), kErrorLines), '\n'))
      fault += "\n  " + printable(line);
    faults.push_back(fault);
  }
  for (const std::string& gate : side.evidence.missing_gates) {
    faults.push_back(
        fmt::format("it needed '{}', which was left out. Collect from this command too.", printable(gate)));
  }
  if (side.evidence.objection) faults.push_back(*side.evidence.objection);
  for (std::string& fault : faults) fault = fmt::format("with the {}, {}", side.name, fault);
  return faults;
}

// Compares a command's run with one build of the package against its run with the full build.
class Judge {
 public:
  Judge(Side ours, Side theirs, const std::vector<std::string>& command, Check blank)
      : ours_(std::move(ours)), theirs_(std::move(theirs)), command_(command), check_(std::move(blank)) {
    check_.binaries = ours_.evidence.binaries;
    check_.remarks = ours_.evidence.remarks;
    compare_endings();
    if (const auto difference = first_difference(ours_.output, theirs_.output))
      check_.errors.push_back("standard output " + *difference);
    shows_something_ = !fs::is_empty(ours_.output);
    compare_standard_error();
    std::map<fs::path, fs::path> files = ours_.files;
    files.insert(theirs_.files.begin(), theirs_.files.end());
    for (const auto& [name, copy] : files) {
      if (ours_.shared.contains(name) || theirs_.shared.contains(name)) {
        check_.doubt = fmt::format(
            "another program wrote to {} meanwhile, so it was neither compared nor put back. Give the "
            "command a file of its own.",
            printable(name.string()));
      } else {
        compare_file(name);
      }
    }
  }

  [[nodiscard]] bool needs_repeat() const { return check_.ok() && !suspects_.empty(); }

  void compare_repeat(const Side& ours, const Side& theirs) {
    for (const Side* side : {&ours, &theirs})
      std::ranges::move(faults_of(*side), std::back_inserter(check_.errors));
    for (const fs::path& name : suspects_) {
      const std::string what = name.empty() ? "standard error" : "the file " + printable(name.string());
      const Texts our_texts = {text_of(ours_, name), text_of(ours, name)};
      const Texts their_texts = {text_of(theirs_, name), text_of(theirs, name)};
      if (const auto difference = lasting_difference(our_texts, their_texts)) {
        check_.errors.push_back(fmt::format("{} {}", what, *difference));
      } else if (!name.empty() && our_texts[0] == our_texts[1] && their_texts[0] == their_texts[1] &&
                 without_times(our_texts[0]) != without_times(their_texts[0])) {
        check_.errors.push_back(what + " differs each time");
      } else if (name.empty() || (ours_.files.contains(name) && ours.files.contains(name))) {
        check_.remarks.push_back(
            fmt::format("not compared: the lines of {} that change from run to run", what));
      }
    }
  }

  [[nodiscard]] Check check() const {
    Check check = check_;
    check.compared = "status, output and " + counted(same_files_, "file");
    if (!shows_something_) {
      check.doubt =
          "the command left nothing to compare: no output, and no file with anything in it but NaN. Make it "
          "print its results, or write them to a file.";
    }
    if (const std::vector<std::string>& files = ours_.trace.records(TraceRecord::kScratch); !files.empty()) {
      check.doubt = fmt::format(
          "it read {}, which is in Whittle's cache and not in the package. Have the project install that "
          "file, and find it there.",
          printable(files[0]));
    }
    for (const Side* side : {&ours_, &theirs_}) {
      if (const std::vector<std::string>& gaps = side->trace.records(TraceRecord::kGap); !gaps.empty()) {
        check.doubt = fmt::format(
            "not all that the command did could be followed, since {}. Change that, or "
            "verify with -m or --cases.",
            printable(gaps[0]));
      }
    }
    return check;
  }

 private:
  // An empty name stands for standard error.
  static std::string text_of(const Side& side, const fs::path& name) {
    if (!name.empty() && !side.files.contains(name)) return "(not written)";
    const fs::path& file = name.empty() ? side.errors : side.files.at(name);
    return file.empty() ? "(removed)" : replace_all(read_file(file), side.root.string(), "{pkg}");
  }

  void compare_endings() {
    for (const Side* side : {&ours_, &theirs_})
      std::ranges::move(faults_of(*side), std::back_inserter(check_.errors));
    if (!check_.ok()) return;
    for (const std::string& program : ours_.trace.records(TraceRecord::kAborted)) {
      if (std::ranges::count(theirs_.trace.records(TraceRecord::kAborted), program) == 0)
        check_.errors.push_back(fmt::format("only with the package, {} aborted", printable(program)));
    }
  }

  void compare_standard_error() {
    const std::string ours = text_of(ours_, {});
    const std::string theirs = text_of(theirs_, {});
    shows_something_ |= !ours.empty() && ours == theirs;
    if (without_times(ours) != without_times(theirs)) suspects_.emplace_back();
  }

  void compare_file(const fs::path& name) {
    Check found;
    const std::string what = "the file " + printable(name.string());
    if (!ours_.files.contains(name) || !theirs_.files.contains(name)) {
      const Side& side = ours_.files.contains(name) ? ours_ : theirs_;
      found.errors.push_back(fmt::format("{} was {} only with the {}", what,
                                         side.files.at(name).empty() ? "removed" : "written", side.name));
    } else if (const fs::path& ours = ours_.files.at(name), &theirs = theirs_.files.at(name);
               ours.empty() || theirs.empty()) {
      if (ours == theirs) return;
      found.errors.push_back(
          fmt::format("{} was removed only with the {}", what, (ours.empty() ? ours_ : theirs_).name));
    } else {
      compare_contents(name, ours, theirs, found);
    }
    if (found.ok()) {
      ++same_files_;
    } else if (found.differences.empty() && !is_surely_result(name, command_)) {
      suspects_.push_back(name);
    } else {
      std::ranges::move(found.errors, std::back_inserter(check_.errors));
      std::ranges::move(found.differences, std::back_inserter(check_.differences));
    }
  }

  void compare_contents(const fs::path& name, const fs::path& ours, const fs::path& theirs, Check& found) {
    const std::optional<Values> our_arrays = arrays_in(name, ours);
    const std::optional<Values> their_arrays = arrays_in(name, theirs);
    if (our_arrays && their_arrays) {
      found.differences = compare_values(*our_arrays, *their_arrays, check_.tolerance);
      for (Difference& difference : found.differences)
        difference.name = name.string() + (difference.name.empty() ? "" : ":" + difference.name);
      shows_something_ |= !std::ranges::all_of(*our_arrays, shows_nothing);
    } else if (const std::optional<std::string> difference = first_difference(ours, theirs)) {
      found.errors.push_back(fmt::format("the file {} {}", printable(name.string()), *difference));
    } else {
      shows_something_ |= !fs::is_empty(ours);
    }
  }

  Side ours_;
  Side theirs_;
  const std::vector<std::string>& command_;
  Check check_;
  std::vector<fs::path> suspects_;  // files that differ, perhaps only by noise; an empty path is stderr
  size_t same_files_ = 0;
  bool shows_something_ = false;
};

}  // namespace

Checks verify_command(const Subjects& subjects, const Package& reference,
                      const std::vector<std::string>& command, const std::optional<Tolerance>& tolerance,
                      const std::optional<std::string>& peer) {
  const Package& package = subjects.front().package;
  Stage stage(command, join(instruction_sets(package), ","));
  std::optional<Side> real;
  if (peer) real = stage.run_on_onnxruntime(package, *peer);
  std::vector<Side> ours;
  for (const Subject& subject : subjects) ours.push_back(stage.run("package", subject.package));
  const Side theirs = stage.run("full build", reference);

  Check blank{.kind = "command", .name = join(command, " "), .against = kFullBuild, .tolerance = tolerance};
  if (const std::vector<std::string> faults = faults_of(theirs); !faults.empty() && !package.runs_here()) {
    blank.doubt = fmt::format(
        "the command does not work under the emulator: {}\nGive a program that is built for "
        "{}, or verify on such a machine.",
        faults[0], printable(package.manifest->target));
    return {blank};
  }
  Checks checks;
  for (size_t i = 0; i < subjects.size() && std::ranges::all_of(checks, &Check::ok); ++i) {
    blank.library = subjects[i].library;
    Judge judge(ours[i], theirs, command, blank);
    if (judge.needs_repeat()) {
      const Side again = stage.run("package", subjects[i].package);
      judge.compare_repeat(again, stage.run("full build", reference));
    }
    checks.push_back(judge.check());
    std::ranges::move(imports_that_are_lost(subjects[i].package, reference, ours[i].trace),
                      std::back_inserter(checks.back().errors));
  }
  if (real && checks.front().ok()) {
    const auto again = [&] { return stage.run_on_onnxruntime(package, *peer); };
    checks.push_back(compare_command_with_peer(ours.front(), *real, again, command, tolerance));
  }
  return checks;
}

}  // namespace tools
