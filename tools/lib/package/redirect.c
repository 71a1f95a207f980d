/* Makes the dynamic loader take a library from the folders in $CC_LIBRARY_PATH whenever it is asked for one
 * of that name, whatever the program's RPATH says. Unlike LD_PRELOAD, this loads nothing that was not asked
 * for, and leaves the order in which symbols are found alone. It goes into LD_AUDIT; see rtld-audit(7). */
#define _GNU_SOURCE
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A copy, because a program may overwrite its environment. */
static char folders[4 * PATH_MAX];

unsigned int la_version(unsigned int version) {
  const char* const given = getenv("CC_LIBRARY_PATH");
  if (given == NULL || strlen(given) >= sizeof folders) return 0;
  memcpy(folders, given, strlen(given) + 1);
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned int flag) {
  (void)cookie;
  static char file[PATH_MAX]; /* the loader holds a lock while it searches */
  if (flag != LA_SER_ORIG || strchr(name, '/') != NULL) return (char*)name;
  for (const char* folder = folders; *folder != '\0'; folder += *folder == ':') {
    const int length = (int)strcspn(folder, ":");
    const int needed = snprintf(file, sizeof file, "%.*s/%s", length, folder, name);
    if (needed < PATH_MAX && access(file, R_OK) == 0) return file;
    folder += length;
  }
  return (char*)name;
}
