#include "package/target.hpp"

#include <sys/utsname.h>

#include <map>

#include "support/error.hpp"

namespace tools {

Target Target::of_this_machine() {
  utsname host{};
  uname(&host);
  return Target(std::string(host.machine) + "-linux");
}

Target::System Target::system() const {
  if (processor() == "wasm32") return System::kWeb;
  if (name_.ends_with("-windows")) return System::kWindows;
  if (name_.ends_with("-android")) return System::kAndroid;
  const bool is_apple = name_.ends_with("-macos") || name_.ends_with("-darwin") || name_.ends_with("-ios");
  return is_apple ? System::kApple : System::kLinux;
}

std::filesystem::path Target::runtime_library() const {
  switch (system()) {
    case System::kWeb: return "js/whittle.wasm";
    case System::kWindows: return "bin/" + library_ + ".dll";
    case System::kApple: return "lib/lib" + library_ + ".dylib";
    default: return "lib/lib" + library_ + ".so";
  }
}

std::string Target::debian_architecture() const {
  static const std::map<std::string, std::string> kNames = {{"x86_64-linux", "amd64"},
                                                            {"aarch64-linux", "arm64"},
                                                            {"armv7-linux", "armhf"},
                                                            {"riscv64-linux", "riscv64"}};
  if (!kNames.contains(name_)) fail("cannot make a .deb: Debian has no name for {}", name_);
  return kNames.at(name_);
}

std::string Target::wheel_platform(int glibc_minor) const {
  if (system() != System::kLinux) fail("cannot make a wheel for {}: the Python module is for Linux", name_);
  const std::string machine = processor() == "armv7" ? "armv7l" : processor();
  return has_musl() ? "musllinux_1_2_" + machine : fmt::format("manylinux_2_{}_{}", glibc_minor, machine);
}

}  // namespace tools
