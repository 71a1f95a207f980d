#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : 0;
  if (!plugin) return fputs("no such plug-in\n", stderr), 1;
  ((void (*)(void))dlsym(plugin, "plugin_run"))();
  return dlclose(plugin);
}
