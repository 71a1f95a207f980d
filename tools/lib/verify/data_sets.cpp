#include "verify/data_sets.hpp"

#include <algorithm>

#include "model/value_proto.hpp"
#include "runner/case_folders.hpp"
#include "runner/value_file.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

// `extra` are the ports that need no file.
Values read_values(const fs::path& folder, const std::string& kind, const std::vector<Port>& ports,
                   const std::vector<Port>& extra) {
  const auto file = [&](size_t index) { return folder / fmt::format("{}_{}.pb", kind, index); };
  std::map<std::string, fs::path> named;
  size_t files = 0;
  for (; fs::exists(file(files)); ++files) named.emplace(read_value_name(file(files)), file(files));
  const auto is_named = [&](const Port& port) { return named.contains(port.name); };
  const bool by_name =
      files > 0 && files == named.size() &&
      std::cmp_equal(files, std::ranges::count_if(ports, is_named) + std::ranges::count_if(extra, is_named));
  if (!by_name && files > ports.size()) {
    fail("there is a {}, but the model has {}", file(ports.size()).string(), counted(ports.size(), kind));
  }
  Values values;
  for (const Port& port : ports) {
    if (!by_name || is_named(port)) {
      values.push_back(read_value_proto(by_name ? named.at(port.name) : file(values.size()), port));
    } else if (port.optional && kind == "input") {
      values.push_back({port.name, ValueKind::kEmptyOptional});
    } else {
      fail("{} has no file for the {} '{}'", folder.string(), kind, printable(port.name));
    }
  }
  for (const Port& port : extra) {
    if (by_name && is_named(port)) values.push_back(read_value_proto(named.at(port.name), port));
  }
  return values;
}

}  // namespace

std::vector<DataSet> read_data_sets(const fs::path& folder, const Model& model) {
  if (model.outputs.empty()) fail("the model has no outputs to compare");
  std::vector<DataSet> sets;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with("test_data_set_")) continue;
    sets.push_back({name, read_values(entry, "input", model.inputs, model.overridable),
                    read_values(entry, "output", model.outputs, {})});
  }
  if (sets.empty()) fail("{} has no folder test_data_set_0", folder.string());
  std::ranges::sort(sets, {}, &DataSet::name);
  return sets;
}

std::vector<Workload> workloads_of_cases(const std::vector<fs::path>& folders, const fs::path& scratch) {
  std::vector<Workload> workloads;
  for (const CaseFolder& test : find_cases(folders)) {
    Workload& workload = workloads.emplace_back(Workload{test.name, {test.folder / "model.onnx"}});
    try {
      for (const DataSet& set : read_data_sets(test.folder, read_model(workload.job.model))) {
        const fs::path file =
            scratch / fmt::format("case-{}-{}", workloads.size(), workload.job.inputs.size());
        save_values(file, set.inputs);
        workload.job.inputs.push_back(file);
        workload.input_labels.push_back(printable(set.name));
      }
    } catch (const Error& error) {
      workload.obstacle = error.what();
    }
  }
  return workloads;
}

}  // namespace tools
