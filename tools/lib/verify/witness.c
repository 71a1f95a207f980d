/* Tells cc-verify which libraries a command really used. The dynamic loader calls these functions in every
 * process that has this file in LD_AUDIT; see rtld-audit(7).
 *
 * Records are appended to $CC_WITNESS_LOG, each a letter, a text and a NUL:
 *   L file   was loaded or run
 *   N name   is a library that a file outside the package $CC_WITNESS_ROOT is linked with
 *   S name   is a symbol that code outside the package looked up in it with dlsym */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { kOutside = 0, kInside = 1 };

/* Copies, because a program may overwrite its environment. */
static char log_file[PATH_MAX];
static char root[PATH_MAX];

/* The file is not kept open, since the program may close or reuse any descriptor. */
static void record(char kind, const char* text) {
  const int log = open(log_file, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (log < 0) return;
  const struct iovec parts[] = {{&kind, 1}, {(void*)text, strlen(text) + 1}};
  const ssize_t written = writev(log, parts, 2);
  (void)written; /* a lost record is missing evidence, which fails the check */
  close(log);
}

static void record_needed_libraries(const struct link_map* object) {
  ElfW(Addr) strings = 0;
  for (const ElfW(Dyn)* entry = object->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
  }
  if (strings == 0) return;
  if (strings < object->l_addr) strings += object->l_addr; /* not every port relocates it */
  for (const ElfW(Dyn)* entry = object->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED) record('N', (const char*)(strings + entry->d_un.d_val));
  }
}

static int copy_variable(const char* name, char* copy) {
  const char* value = getenv(name);
  if (value == NULL || strlen(value) >= PATH_MAX) return 0;
  memcpy(copy, value, strlen(value) + 1);
  return 1;
}

unsigned int la_version(unsigned int version) {
  if (!copy_variable("CC_WITNESS_LOG", log_file) || !copy_variable("CC_WITNESS_ROOT", root)) return 0;
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

unsigned int la_objopen(struct link_map* object, Lmid_t space, uintptr_t* cookie) {
  (void)space;
  *cookie = kOutside;
  char file[PATH_MAX];
  if (realpath(object->l_name[0] == '\0' ? "/proc/self/exe" : object->l_name, file) == NULL) return 0;
  record('L', file);
  const size_t length = strlen(root);
  /* Not the whole folder: an application may have been built inside it. */
  if (strncmp(file, root, length) == 0 &&
      (strncmp(file + length, "/lib", 4) == 0 || strncmp(file + length, "/bin/", 5) == 0)) {
    *cookie = kInside;
    return LA_FLG_BINDTO;
  }
  record_needed_libraries(object);
  return LA_FLG_BINDFROM;
}

uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned int index, uintptr_t* user, uintptr_t* owner,
                       unsigned int* flags, const char* name) {
  (void)index;
  static int recorded;
  if ((*flags & LA_SYMB_DLSYM) != 0 && *user == kOutside && *owner == kInside &&
      !__atomic_exchange_n(&recorded, 1, __ATOMIC_RELAXED)) {
    record('S', name);
  }
  return symbol->st_value;
}
