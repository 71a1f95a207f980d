#include <nlohmann/json.hpp>

#include "package/cache_limit.hpp"
#include "support/report.hpp"
#include "verify/verify.hpp"

int main(int argc, char** argv) {
  using namespace tools;
  VerifyRequest request;
  CommandLine command_line(
      "cc-verify",
      "Checks that a package gives the full build's results, for models or a command given after --.",
      {"cc-verify pkg -m model.onnx --peer", "cc-verify pkg -- ./app photo.jpg",
       "cc-verify pkg --cases cases"});
  command_line.option("PKG", "", request.package, "The package");
  command_line.require("PKG");
  request.models.add_to(command_line);
  command_line.option("--cases", "DIR", request.cases,
                      "Expected results in ONNX's backend test layout; repeats");
  std::vector<std::filesystem::path> kept;
  command_line.option("--real-inputs", "DIR", kept,
                      "Models and inputs from cc-collect --keep-inputs; repeats");
  command_line.flag("--loads", request.loads, "Only check that the package has all that the models need");
  command_line.optional_value(
      "--peer", "PATH", request.peer,
      "Compare with onnxruntime too: that of this library or Python. Default: the Python on PATH");
  command_line.option("--api", "onnxruntime", request.api,
                      "Require that the package stands in for onnxruntime");
  command_line.option("--expected", "OUT.npz", request.expected,
                      "Compare with these outputs, not with the full build; one for each -i");
  command_line.option("--reference", "PKG", request.reference,
                      "The full build. Default: one that matches the package");
  command_line.option("--toolchain", "FILE", request.toolchain,
                      "The toolchain of a package for another architecture, if it was built elsewhere");
  command_line.flag("--allow-unverified", request.allow_unverified,
                    "Exit with 0 if the result is inconclusive");
  command_line.option("--rtol", "X", request.rtol,
                      "Relative tolerance. Default: bit for bit; for a case, its own; for --peer and "
                      "--expected, by each output's range");
  command_line.option("--atol", "X", request.atol, "Absolute tolerance");
  bool details = false;
  command_line.flag("--details", details, "Print every check and difference of a failure");
  command_line.trailing_command(request.command);
  return command_line.run(argc, argv, [&] {
    trim_cache();
    for (const std::filesystem::path& folder : kept) request.models.add_kept(folder);
    const Findings findings = verify(request);
    if (command_line.json()) {
      print_json(findings_json(findings));
    } else {
      print_findings(findings, details);
    }
    return findings.exit_status();
  });
}
