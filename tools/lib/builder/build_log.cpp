#include "builder/build_log.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <fstream>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

constexpr size_t kTailLines = 40;

// "3/40" from Ninja's "[3/40] ...", or "7%" from Make's "[  7%] ...". Empty for any other line.
std::string_view progress_in(std::string_view line) {
  const size_t end = line.find_first_not_of(" 0123456789/%", 1);
  if (!line.starts_with('[') || end == std::string_view::npos || line[end] != ']') return {};
  const size_t start = line.find_first_not_of(' ', 1);
  return line.substr(start, end - start);
}

// One line that updates itself on a terminal; elsewhere, a line every so often.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (drawn_) std::fputs("\r\33[K", stderr);
  }

  void show(std::string_view amount) {
    const auto now = std::chrono::steady_clock::now();
    if (terminal_) {
      fmt::print(stderr, "\r\33[Kcc-build: compiling {}", amount);
      drawn_ = true;
    } else if (now - last_ >= std::chrono::seconds(10)) {
      note("compiling {}", amount);
      last_ = now;
    }
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0 && environment_variable("TERM") != "dumb";
  bool drawn_ = false;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace

BuildLog::BuildLog(fs::path file) : file_(std::move(file)) { write_file_atomically(file_, ""); }

StepResult BuildLog::run(const std::vector<std::string>& arguments, const Environment& environment) {
  std::ofstream log(file_, std::ios::app);
  log << "$ " << join(arguments, " ") << '\n' << std::flush;
  Progress progress;
  StepResult result;
  const auto on_line = [&](std::string_view line) {
    log << line << '\n' << std::flush;
    if (const std::string_view amount = progress_in(line); !amount.empty()) {
      progress.show(amount);
    } else {
      result.lines.emplace_back(line);
    }
  };
  result.exit = run_process(
      {.arguments = arguments, .environment = environment, .on_line = on_line, .errors_to_output = true});
  return result;
}

void BuildLog::check(const StepResult& result, const std::string& step) const {
  if (result.exit.ok()) return;
  fail("{} failed: cmake {}. The log is {}, and ends:\n{}", step, result.exit.describe(), file_.string(),
       last_lines(join(result.lines, "\n"), kTailLines));
}

}  // namespace tools::build
