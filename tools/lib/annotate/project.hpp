// A CMake project, configured so that its sources can be parsed.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tools::annotate {

// One entry of the compilation database.
struct Unit {
  std::filesystem::path file;
  std::filesystem::path folder;
  std::string command;
  std::string obstacle{};  // why none of its code can have a gate
};

class Project {
 public:
  // `shown_as` names the project in messages. Throws Error.
  Project(std::filesystem::path source, const std::filesystem::path& cmake_dir, std::filesystem::path build,
          const std::vector<std::string>& definitions, const std::filesystem::path& shown_as);

  [[nodiscard]] const std::filesystem::path& source() const { return source_; }
  [[nodiscard]] const std::filesystem::path& build_folder() const { return build_; }
  // As a C identifier.
  [[nodiscard]] std::string name() const;
  // The C and C++ units, sorted. Units that differ only in their output file count once.
  [[nodiscard]] std::vector<Unit> units() const;
  // The targets that are compiled or linked without the C library, with those that go into them.
  [[nodiscard]] const std::vector<std::string>& freestanding_targets() const { return freestanding_targets_; }
  // Runs the build's custom commands. False if there are none.
  [[nodiscard]] bool generate_files() const;

 private:
  [[nodiscard]] std::vector<std::string> ask_ninja(std::vector<std::string> question) const;
  [[nodiscard]] std::vector<std::string> inputs_of(const std::vector<std::string>& targets) const;
  [[nodiscard]] std::vector<std::string> generated_files() const;
  [[nodiscard]] std::vector<std::string> generator_inputs() const;
  void find_freestanding_code();

  std::filesystem::path source_;
  std::filesystem::path build_;
  std::vector<std::string> freestanding_targets_;
  std::vector<std::string> freestanding_inputs_;
};

}  // namespace tools::annotate
