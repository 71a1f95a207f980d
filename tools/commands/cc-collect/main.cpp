#include <nlohmann/json.hpp>

#include "collect/collect.hpp"
#include "support/report.hpp"

namespace tools {
namespace {

int run(CollectRequest request, bool json) {
  if (json) request.staging = Staging::kOutputToStderr;
  const Collected collected = collect(request);
  Json report = {{"ok", collected.exit.ok()}, {"files", collected.files}, {"gates", collected.gates}};
  for (const auto& [name, ran] : collected.models) report["models"].push_back({{"name", name}, {"ran", ran}});
  if (!request.command.empty()) report["status"] = collected.exit.status;
  if (json) print_json(report);
  return collected.exit.status;
}

}  // namespace
}  // namespace tools

int main(int argc, char** argv) {
  using namespace tools;
  CollectRequest request;
  CommandLine command_line(
      "cc-collect", "Records which gates models need, or a command given after -- passes.",
      {"cc-collect -o stats/resnet -m resnet.onnx", "cc-collect -o stats/app -- ./app photo.jpg"});
  command_line.option("-o,--output", "PREFIX", request.prefix, "Writes PREFIX.pid-N.csv for each process");
  command_line.require("-o");
  request.models.add_to(command_line);
  command_line.option("--cases", "DIR", request.cases,
                      "The models of these cases, which are only loaded; repeats");
  command_line.option("--package", "PKG", request.package,
                      "An instrumented build. Default: the installed runtime");
  command_line.option("--api", "onnxruntime", request.api,
                      "Stand in for onnxruntime's Python module and library");
  command_line.option("--bindir", "DIR", request.collector_folder,
                      "The folder of the collector. Default: the installed one");
  command_line.option("--keep-inputs", "DIR", request.records.inputs,
                      "Keep a few of each model's real inputs here, for --real-inputs");
  command_line.option("--trace", "FILE", request.records.trace,
                      "Write each node's runs, for Perfetto and cc-stats nodes");
  command_line.trailing_command(request.command, {"--", "!"});
  return command_line.run(argc, argv, [&] { return run(request, command_line.json()); });
}
