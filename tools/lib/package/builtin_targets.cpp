#include "package/builtin_targets.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

using Needs = std::vector<BuiltinTarget::Need>;

bool is_present(const std::string& what) {
  return what.starts_with('/') ? fs::exists(what) : !find_program(what).empty();
}

}  // namespace

const std::vector<BuiltinTarget>& builtin_targets() {
  static const Needs kWeb = {{"clang-19", "clang-19"},
                             {"wasm-ld-19", "lld-19"},
                             {"llvm-strip-19", "llvm-19"},
                             {"/usr/lib/wasm32-wasi/libc.a", "wasi-libc"},
                             {"/usr/lib/llvm-19/include/wasm32-wasi/c++/v1", "libc++-19-dev-wasm32"},
                             {"/usr/lib/llvm-19/lib/clang/19/lib/wasi", "libclang-rt-19-dev-wasm32"},
                             {"wasm-opt", "binaryen"}};
  static const Needs kZig = {
      {"zig|python-zig", "pip:ziglang==0.15.2"}, {"llvm-strip-19", "llvm-19"}, {"ld.lld-19", "lld-19"}};
  static const BuiltinTarget::Need kArm64 = {"aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu"};
  static const std::vector<BuiltinTarget> kTargets = {
      {"wasm32", kWeb, {{"node", "nodejs"}}},
      {"wasm32-threads", kWeb, {{"node", "nodejs"}}},
      {"x86_64-windows",
       {{"x86_64-w64-mingw32-g++-win32", "g++-mingw-w64-x86-64-win32"}},
       {{"wine", "wine wine64"}}},
      {"aarch64-linux-gnu", {kArm64}, {{"qemu-aarch64", "qemu-user"}}},
      {"armv7-linux-gnueabihf",
       {{"arm-linux-gnueabihf-g++", "g++-arm-linux-gnueabihf"}},
       {{"qemu-arm", "qemu-user"}}},
      {"x86_64-linux-gnu.2.17", kZig, {}},
      {"aarch64-linux-gnu.2.17",
       kZig,
       {{"qemu-aarch64", "qemu-user"}, {"/usr/aarch64-linux-gnu/lib/libc.so.6", "libc6-arm64-cross"}}},
      {"x86_64-linux-musl", kZig, {{"/lib/ld-musl-x86_64.so.1", "musl"}}},
      {"aarch64-macos", kZig, {}, false},
  };
  return kTargets;
}

std::string install_command(const Needs& needs) {
  std::string from_debian;
  std::string from_pip;
  for (const auto& [what, package] : needs) {
    if (std::ranges::any_of(split(what, '|'), is_present)) continue;
    const bool is_pips = package.starts_with("pip:");
    (is_pips ? from_pip : from_debian) += ' ' + package.substr(is_pips ? 4 : 0);
  }
  std::vector<std::string> commands;
  if (!from_debian.empty()) commands.push_back("sudo apt-get install" + from_debian);
  if (!from_pip.empty()) commands.push_back("pip install" + from_pip);
  return join(commands, " && ");
}

void require_compilers(const std::string& target) {
  const auto found = std::ranges::find(builtin_targets(), target, &BuiltinTarget::name);
  if (found == builtin_targets().end()) return;
  if (const std::string command = install_command(found->to_build); !command.empty())
    fail("the compiler for {} is missing. To install it: {}", target, command);
}

}  // namespace tools
