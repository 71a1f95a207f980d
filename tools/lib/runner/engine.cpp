#include "runner/engine.hpp"

#include <dlfcn.h>

namespace tools {

void* open_library(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    throw std::runtime_error("cannot load " + library + " on this machine: " + dlerror());
  }
  return handle;
}

void* find_function(void* handle, const char* name, const std::string& kind) {
  void* function = dlsym(handle, name);
  if (function == nullptr) throw std::runtime_error("not " + kind + ": " + dlerror());
  return function;
}

std::string file_of_function(void* function) {
  Dl_info info{};
  return dladdr(function, &info) != 0 ? info.dli_fname : "";
}

}  // namespace tools
