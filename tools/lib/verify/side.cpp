#include "verify/side.hpp"

#include <algorithm>

#include "package/environment.hpp"
#include "package/stand_in.hpp"
#include "runner/emulation.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

fs::path name_of(const fs::path& file, const Package& package) {
  const auto is_inside = [](const fs::path& relative) { return *relative.begin() != ".."; };
  const fs::path here = file.lexically_relative(fs::current_path());
  const fs::path in_package = file.lexically_relative(package.root);
  // The working folder may itself be in the package.
  if (is_inside(in_package) && !is_inside(fs::current_path().lexically_relative(package.root)))
    return "{pkg}" / in_package;
  return is_inside(here) ? here : file;
}

}  // namespace

bool is_surely_result(const fs::path& name, const std::vector<std::string>& command) {
  if (name.is_relative() && !is_hidden(name)) return true;
  const fs::path file = fs::absolute(name);
  return std::ranges::any_of(command, [&](const std::string& argument) {
    // Both `--output FILE` and `--output=FILE`.
    const std::string word = argument.substr(argument.find('=') + 1);
    std::error_code no_path;
    const fs::path named = word.empty() ? fs::path() : fs::weakly_canonical(fs::absolute(word), no_path);
    const fs::path inside = file.lexically_relative(named);
    return inside == "." || (!inside.empty() && !is_hidden(inside));
  });
}

Stage::Stage(std::vector<std::string> command, std::string isa)
    : command_(std::move(command)), isa_(std::move(isa)) {}

fs::path Stage::next_folder() {
  if (last_) last_->undo();
  fs::path folder = scratch_.path() / std::to_string(runs_++);
  create_folder(folder);
  return folder;
}

Side Stage::run(const std::string& name, const Package& package) {
  const fs::path folder = next_folder();
  return finish(name, package, command_in_package(package, command_, folder), folder);
}

Side Stage::run_on_onnxruntime(const Package& package, const std::string& peer) {
  if (!package.runs_here()) fail("--peer runs a command only on the machine that the package is for");
  const fs::path folder = next_folder();
  Process process{command_};
  for (std::string& argument : process.arguments)
    argument = replace_all(argument, "{pkg}", package.root.string());
  if (fs::path(peer).filename().string().find(".so") != std::string::npos) {
    if (!fs::is_regular_file(peer)) fail("--peer names {}, which does not exist", peer);
    redirect_onnxruntime(fs::canonical(peer), process, folder);
  }
  return finish("real onnxruntime", package, std::move(process), folder);
}

Side Stage::finish(const std::string& name, const Package& package, Process process, const fs::path& folder) {
  process.repeats_input = true;
  process.output_file = folder / "stdout";
  process.error_file = folder / "stderr";
  process.environment["PYTHONDONTWRITEBYTECODE"] = "1";  // or .pyc files would be taken for results
  if (environment_variable("WHITTLE_SEED").empty()) process.environment["WHITTLE_SEED"] = "0";
  if (!isa_.empty()) process.environment["WHITTLE_ISA"] = isa_;
  add_witness(package, process, folder);
  if (!package.runs_here()) emulate(package, process, folder);
  const Trace& trace = last_.emplace(process, folder / "trace", std::vector{scratch_.path()});
  Side side{name,
            package.root,
            process.output_file,
            process.error_file,
            trace,
            gather_evidence(package, trace, folder)};
  for (const fs::path& file : trace.changed_files()) {
    fs::path copy = folder / std::to_string(side.files.size());
    if (fs::is_symlink(file)) {
      write_file(copy, "a link to " + fs::read_symlink(file).string());
    } else if (fs::is_regular_file(file)) {
      fs::copy_file(file, copy);
    } else {
      copy.clear();
    }
    side.files[name_of(file, package)] = copy;
  }
  for (const fs::path& file : trace.shared_files()) side.shared.insert(name_of(file, package));
  return side;
}

}  // namespace tools
