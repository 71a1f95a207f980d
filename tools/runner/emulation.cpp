#include "runner/emulation.hpp"

#include "package/toolchains.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"
#include "support/report.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

void cross_compile_runner(const Manifest& manifest, const fs::path& program) {
  note("building a runner for {}", printable(manifest.target));
  const TemporaryFolder scratch(program.parent_path());
  const fs::path log = scratch.path() / "log";
  const fs::path binary_dir = scratch.path() / "build";
  const std::vector<std::vector<std::string>> steps = {
      {"cmake", "-S", layout::sources() / "tools/runner/cross", "-B", binary_dir, "--toolchain",
       toolchain_file(manifest)},
      {"cmake", "--build", binary_dir}};
  for (const std::vector<std::string>& step : steps) {
    if (run_process({.arguments = step, .output_file = log, .errors_to_output = true}).ok()) continue;
    fail("cannot build a runner for {}:\n{}", printable(manifest.target), last_lines(read_file(log), 20));
  }
  fs::rename(binary_dir / "cc-runner", program);
}

}  // namespace

std::vector<std::string> runner_command(const Package& package) {
  if (!package.manifest || package.runs_here()) return {layout::helper("cc-runner")};
  const Manifest& manifest = *package.manifest;
  std::vector<std::string> command =
      manifest.toolchain.empty() ? std::vector<std::string>() : emulator_of(toolchain_file(manifest));
  if (command.empty()) {
    fail("{} is for {}, and was not built with a toolchain file that sets CMAKE_CROSSCOMPILING_EMULATOR",
         package.root.string(), printable(manifest.target));
  }
  static const std::string kVersion = sha256_of_file(layout::helper("cc-runner"));
  const fs::path program = layout::cache() / "runners" / sha256(kVersion + manifest.toolchain).substr(0, 16);
  const FileLock lock(program.string() + ".lock");
  if (!fs::exists(program)) cross_compile_runner(manifest, program);
  command.push_back(program);
  return command;
}

}  // namespace tools
