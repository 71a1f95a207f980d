#include "verify/side.hpp"

#include "package/environment.hpp"
#include "runner/emulation.hpp"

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

Stage::Stage(std::vector<std::string> command, std::string isa)
    : command_(std::move(command)), isa_(std::move(isa)) {}

Side Stage::run(const std::string& name, const Package& package) {
  if (last_) last_->undo();
  const fs::path folder = scratch_.path() / std::to_string(runs_++);
  create_folder(folder);
  Process process = command_in_package(package, command_, folder);
  process.repeats_input = true;
  process.output_file = folder / "stdout";
  process.error_file = folder / "stderr";
  process.environment["PYTHONDONTWRITEBYTECODE"] = "1";  // or .pyc files would be taken for results
  if (environment_variable("WHITTLE_SEED").empty()) process.environment["WHITTLE_SEED"] = "0";
  if (!isa_.empty()) process.environment["WHITTLE_ISA"] = isa_;
  if (package.runs_here()) {
    add_witness(package, process, folder);
  } else {
    emulate(package, process, folder);
  }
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
