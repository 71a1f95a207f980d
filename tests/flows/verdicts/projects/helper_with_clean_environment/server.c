#include <limits.h>
#include <string.h>
#include <unistd.h>

/* Runs the helper beside this program, with an environment of its own choice. */
int main(void) {
  static char path[PATH_MAX];
  if (readlink("/proc/self/exe", path, sizeof path - 8) < 0) return 1;
  strcpy(strrchr(path, '/'), "/helper");
  execve(path, (char*[]){path, 0}, (char*[]){"LANG=C", 0});
  return 1;
}
