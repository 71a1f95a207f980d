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

std::string Target::debian_architecture() const {
  static const std::map<std::string, std::string> kNames = {
      {"x86_64", "amd64"}, {"aarch64", "arm64"}, {"riscv64", "riscv64"}};
  if (!kNames.contains(processor()))
    fail("cannot make a .deb: Debian's name for {} is not known", processor());
  return kNames.at(processor());
}

std::string Target::wheel_platform(int glibc_minor) const {
  return fmt::format("manylinux_2_{}_{}", glibc_minor, processor());
}

}  // namespace tools
