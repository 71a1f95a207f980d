/* Makes the dynamic loader take a library from the folders in $CC_LIBRARY_PATH whenever it is asked for one
 * of that name, whatever the program's RPATH says. Unlike LD_PRELOAD, this loads nothing that was not asked
 * for, and leaves the order in which symbols are found alone. It goes into LD_AUDIT; see rtld-audit(7).
 *
 * Any request for onnxruntime's library gets $CC_STAND_IN, if that is set. Records are then appended to
 * $CC_STAND_IN_LOG, each a letter, a text and a NUL:
 *   A name\nfile   the file asked for onnxruntime's library by this name
 *   L file         was loaded, and is named like a part of onnxruntime */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "onnxruntime_names.h"

/* Copies, because a program may overwrite its environment. */
static char folders[4 * PATH_MAX];
static char stand_in[PATH_MAX];
static char log_file[PATH_MAX];
static uintptr_t loaded_stand_in; /* its cookie */

static void copy_variable(const char* name, char* copy, size_t room) {
  const char* value = getenv(name);
  if (value != NULL && strlen(value) < room) memcpy(copy, value, strlen(value) + 1);
}

static void record(char kind, const char* name, const struct link_map* object) {
  char file[PATH_MAX];
  char text[3 * PATH_MAX];
  if (realpath(object->l_name[0] == '\0' ? "/proc/self/exe" : object->l_name, file) == NULL) return;
  const int size =
      snprintf(text, sizeof text, "%c%.*s%s%s", kind, PATH_MAX, name, *name != '\0' ? "\n" : "", file);
  const int log = open(log_file, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (log < 0) return;
  const ssize_t written = write(log, text, (size_t)size + 1);
  (void)written; /* verification has evidence of its own */
  close(log);
}

unsigned int la_version(unsigned int version) {
  copy_variable("CC_LIBRARY_PATH", folders, sizeof folders);
  copy_variable("CC_STAND_IN", stand_in, sizeof stand_in);
  copy_variable("CC_STAND_IN_LOG", log_file, sizeof log_file);
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

unsigned int la_objopen(struct link_map* object, Lmid_t space, uintptr_t* cookie) {
  (void)space;
  *cookie = (uintptr_t)object;
  if (stand_in[0] != '\0' && cc_is_onnxruntime(object->l_name)) record('L', "", object);
  if (stand_in[0] != '\0' && strcmp(object->l_name, stand_in) == 0) loaded_stand_in = *cookie;
  return 0;
}

unsigned int la_objclose(uintptr_t* cookie) {
  if (*cookie == loaded_stand_in) loaded_stand_in = 0;
  return 0;
}

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned int flag) {
  if (stand_in[0] != '\0' && cc_is_onnxruntime_library(name)) {
    if (flag != LA_SER_ORIG) return stand_in;
    record('A', name, (const struct link_map*)*cookie);
    /* The loader must learn the requested name, to check symbol versions by it. For a library that is loaded
     * already, it does so only if the name stays, and one of the paths that it then tries is replaced. */
    return loaded_stand_in != 0 && strchr(name, '/') == NULL ? (char*)name : stand_in;
  }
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
