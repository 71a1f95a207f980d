/* Preloaded, it makes a process read its control groups from the current folder. */
#include <fcntl.h>
#include <string.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int open(const char* path, int flags, ...) {
  return openat(AT_FDCWD, strstr(path, "/cgroup") != NULL && path[0] == '/' ? path + 1 : path, flags, 0600);
}

/* The name that it has in code that asks for 64-bit offsets. */
int open64(const char* path, int flags, ...) { return open(path, flags); }
