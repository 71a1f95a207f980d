#include "collect/collect.hpp"

int main(int argc, char** argv) {
  using namespace tools;
  CollectOptions options;
  CommandLine command_line(
      "cc-collect", "Records which gates models need, or a command given after -- passes.",
      {"cc-collect -o stats/resnet -m resnet.onnx", "cc-collect -o stats/app -- ./app photo.jpg"});
  command_line.option("-o,--output", "PREFIX", options.prefix, "Writes PREFIX.pid-N.csv for each process");
  command_line.require("-o");
  options.models.add_to(command_line);
  command_line.option("--cases", "DIR", options.cases,
                      "The models of these cases, which are only loaded; repeats");
  command_line.option("--package", "PKG", options.package,
                      "An instrumented build. Default: the installed runtime");
  command_line.option("--bindir", "DIR", options.collector_folder,
                      "The folder of the collector. Default: the installed one");
  command_line.trailing_command(options.command, {"--", "!"});
  return command_line.run(argc, argv, [&] { return collect(options, command_line.json()); });
}
