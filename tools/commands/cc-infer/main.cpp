#include "infer.hpp"

int main(int argc, char** argv) {
  using namespace tools;
  InferOptions options;
  CommandLine command_line("cc-infer", "Runs models and saves their outputs.",
                           {"cc-infer -m model.onnx -i inputs.npz -r results --package pkg",
                            "cc-infer -m model.onnx --bench --threads 1"});
  options.models.add_to(command_line);
  command_line.require("-m");
  command_line.option("-r,--results", "DIR", options.results, "Writes DIR/<model's file name>.npz");
  command_line.option("--package", "PKG", options.package,
                      "The library. Default: $WHITTLE_PACKAGE, or the full build");
  command_line.flag("--bench", options.bench, "Repeats each run for two seconds, and reports its times");
  command_line.option("--seed", "N", options.seed,
                      "For random operators. Default: $WHITTLE_SEED, or a new one each time");
  command_line.option("-d,--device", "CPU", options.device, "The only device");
  return command_line.run(argc, argv, [&] { return infer(options, command_line.json()); });
}
