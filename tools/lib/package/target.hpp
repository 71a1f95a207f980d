// The kind of machine that a package is for, and what follows from that.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace tools {

class Target {
 public:
  // As a manifest names it, such as "x86_64-linux". `library` is the runtime's name there.
  explicit Target(std::string name, std::string library = "whittle")
      : name_(std::move(name)), library_(std::move(library)) {}
  static Target of_this_machine();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string processor() const { return name_.substr(0, name_.find('-')); }
  enum class System : uint8_t { kLinux, kAndroid, kWindows, kApple, kWeb };
  [[nodiscard]] System system() const;
  [[nodiscard]] bool has_musl() const { return name_.ends_with("-musl"); }
  // Whether its programs run without an emulator.
  [[nodiscard]] bool runs_here() const { return name_ == of_this_machine().name_; }

  // Where a package keeps the runtime.
  [[nodiscard]] std::filesystem::path runtime_library() const;
  [[nodiscard]] std::filesystem::path runtime_archive() const { return "lib/lib" + library_ + ".a"; }

  // The target's names in a .deb and in a wheel. They throw Error if it has none.
  [[nodiscard]] std::string debian_architecture() const;
  [[nodiscard]] std::string wheel_platform(int glibc_minor) const;

 private:
  std::string name_;
  std::string library_;
};

}  // namespace tools
