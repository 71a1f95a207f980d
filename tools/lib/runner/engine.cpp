#include "runner/engine.hpp"

#if defined(_WIN32)
#include <windows.h>

#include <filesystem>
#else
#include <dlfcn.h>
#endif

namespace tools {

#if defined(_WIN32)

void* open_library(const std::string& library) {
  const std::filesystem::path path(std::u8string(library.begin(), library.end()));
  HMODULE handle = LoadLibraryW(std::filesystem::absolute(path).make_preferred().c_str());
  if (handle == nullptr)
    throw std::runtime_error("cannot load " + library + ": Windows gives error " +
                             std::to_string(GetLastError()));
  return handle;
}

void* find_symbol(void* handle, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle), name));
}

// A DLL that is named by its whole path is always the one that gets loaded.
std::string file_of_function(void* /*function*/) { return ""; }

#else

void* open_library(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    throw std::runtime_error("cannot load " + library + " on this machine: " + dlerror());
  }
  return handle;
}

void* find_symbol(void* handle, const char* name) { return dlsym(handle, name); }

std::string file_of_function(void* function) {
  Dl_info info{};
  return dladdr(function, &info) != 0 ? info.dli_fname : "";
}

#endif

void* find_function(void* handle, const char* name, const std::string& kind) {
  void* function = find_symbol(handle, name);
  if (function == nullptr) throw std::runtime_error("not " + kind + ": it has no function " + name);
  return function;
}

}  // namespace tools
