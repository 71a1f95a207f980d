/* Appending to a process's stats file, for the collector and for annotated builds.
 *
 * The file is kept open, since the program may give up its privileges, its root folder or its right to more
 * descriptors. It may also close the descriptor and reuse the number, so each write checks what that names.
 * And the start of the file stays mapped, so that a process that can no longer write can still mark it as
 * incomplete.
 *
 * Nothing here locks or allocates. It compiles as C89 and as C++. Functions that can fail return an errno, or
 * 0. */
#ifndef CC_IMPL_STATS_FILE_H
#define CC_IMPL_STATS_FILE_H

#include <cc/impl/journal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* NOLINTBEGIN(modernize-use-nullptr): this is C too */
#define CC_IMPL_COLUMNS "domain,name,min,max,avg,total,count\n"
#define CC_IMPL_FILE_START CC_IMPL_COLUMNS "cc.format,1,0,0,0,0,1\n"

enum { CC_IMPL_PATH_SIZE = 4096, CC_IMPL_LONGEST_SUFFIX = 64 };

/* Where rows go, as it was when the program started. */
struct cc_impl_destination {
  char prefix[CC_IMPL_PATH_SIZE - CC_IMPL_LONGEST_SUFFIX]; /* absolute; empty if no file is wanted */
  int error;                                               /* why one that is wanted has no prefix */
  struct stat root;
  int journal_id;
  struct cc_impl_journal* journal;
};

struct cc_impl_file {
  int descriptor;
  struct stat identity;
  char* start; /* mapped, or null */
  char path[CC_IMPL_PATH_SIZE];
};

CC_IMPL_LOCAL int cc_impl_same_file(const struct stat* a, const struct stat* b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* `usual` is the default prefix, used if CC_COLLECT_PREFIX is unset and there is no journal. It may be
 * null. */
CC_IMPL_LOCAL void cc_impl_choose_destination(struct cc_impl_destination* to, const char* usual) {
  const char* prefix = secure_getenv("CC_COLLECT_PREFIX");
  char* end = to->prefix;
  to->journal_id = cc_impl_find_journal();
  if (!prefix || !*prefix) prefix = to->journal_id < 0 ? usual : NULL;
  if (!prefix) return;
  if (stat("/", &to->root) != 0 || (*prefix != '/' && !getcwd(end, sizeof to->prefix - 1))) {
    to->error = errno;
  } else {
    if (*prefix != '/') end = stpcpy(end + strlen(end), "/");
    if (strlen(prefix) >= sizeof to->prefix - (size_t)(end - to->prefix)) to->error = ENAMETOOLONG;
  }
  stpcpy(to->error ? to->prefix : end, to->error ? "" : prefix);
}

/* After a chroot, the prefix would name some other folder. */
CC_IMPL_LOCAL int cc_impl_check_destination(const struct cc_impl_destination* to) {
  struct stat root;
  if (!*to->prefix) return to->error ? to->error : ENOENT;
  return stat("/", &root) == 0 && cc_impl_same_file(&root, &to->root) ? 0 : EXDEV;
}

/* Moves a descriptor away from the numbers that the program expects to get, such as that of a closed stdout.
 */
CC_IMPL_LOCAL int cc_impl_move_aside(int descriptor) {
  int lowest;
  for (lowest = 768; lowest > descriptor && lowest >= 3; lowest /= 4) {
    const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, lowest);
    if (moved < 0) continue;
    close(descriptor);
    return moved;
  }
  return descriptor;
}

/* Appends all of the text or none of it, so that a full disk leaves no half row. */
CC_IMPL_LOCAL int cc_impl_write_rows(int descriptor, off_t size_before, const char* text) {
  const size_t size = strlen(text);
  struct rlimit limit;
  ssize_t written;
  /* Writing past the limit would kill the program with SIGXFSZ. */
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)size_before + size > limit.rlim_cur) return EFBIG;
  do {
    written = write(descriptor, text, size);
  } while (written < 0 && errno == EINTR);
  if (written < 0) return errno;
  if ((size_t)written == size) return 0;
  return ftruncate(descriptor, lseek(descriptor, 0, SEEK_CUR) - written) == 0 ? ENOSPC : errno;
}

/* Makes STEM.EXTENSION, or else STEM-2.EXTENSION and so on, since pids repeat across exec and in containers.
 * `file->path` holds the stem, and `text` starts with CC_IMPL_FILE_START. */
CC_IMPL_LOCAL int cc_impl_create_from_stem(struct cc_impl_file* file, const char* extension,
                                           const char* text) {
  char* const stem_end = file->path + strlen(file->path);
  unsigned attempt = 1;
  int descriptor, error;
  void* start;
  do {
    stpcpy(attempt == 1 ? stem_end : cc_impl_append_number(stpcpy(stem_end, "-"), attempt), extension);
    descriptor = open(file->path, O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor < 0 && errno == EEXIST && ++attempt != 0);
  if (descriptor < 0) return errno;
  descriptor = cc_impl_move_aside(descriptor);
  error = fstat(descriptor, &file->identity) != 0 ? errno : cc_impl_write_rows(descriptor, 0, text);
  if (error) {
    close(descriptor);
    unlink(file->path);
    return error;
  }
  start = mmap(NULL, sizeof CC_IMPL_FILE_START, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  file->start = start == MAP_FAILED ? NULL : (char*)start;
  file->descriptor = descriptor;
  return 0;
}

/* Writes PREFIX.pid-N into `path`, and returns its end. */
CC_IMPL_LOCAL char* cc_impl_stem(char* path, const struct cc_impl_destination* to) {
  return cc_impl_append_number(stpcpy(stpcpy(path, to->prefix), ".pid-"), (unsigned)getpid());
}

CC_IMPL_LOCAL int cc_impl_create(struct cc_impl_file* file, const struct cc_impl_destination* to,
                                 const char* text) {
  const int error = cc_impl_check_destination(to);
  if (error) return error;
  cc_impl_stem(file->path, to);
  return cc_impl_create_from_stem(file, ".csv", text);
}

CC_IMPL_LOCAL int cc_impl_is_open(const struct cc_impl_file* file, int descriptor, struct stat* status) {
  return descriptor >= 0 && fstat(descriptor, status) == 0 && cc_impl_same_file(status, &file->identity);
}

CC_IMPL_LOCAL int cc_impl_append(struct cc_impl_file* file, const char* text) {
  struct stat status;
  int descriptor = __atomic_load_n(&file->descriptor, __ATOMIC_RELAXED);
  if (!cc_impl_is_open(file, descriptor, &status)) {
    descriptor = open(file->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (descriptor < 0) return errno;
    descriptor = cc_impl_move_aside(descriptor);
    if (!cc_impl_is_open(file, descriptor, &status)) {
      close(descriptor);
      return ESTALE;
    }
    __atomic_store_n(&file->descriptor, descriptor, __ATOMIC_RELAXED);
  }
  return status.st_nlink == 0 ? ENOENT : cc_impl_write_rows(descriptor, status.st_size, text);
}

/* Closes the descriptor. Appending another row reopens the file. */
CC_IMPL_LOCAL void cc_impl_close(struct cc_impl_file* file) {
  struct stat status;
  const int descriptor = __atomic_exchange_n(&file->descriptor, -1, __ATOMIC_RELAXED);
  if (cc_impl_is_open(file, descriptor, &status)) close(descriptor);
}

CC_IMPL_LOCAL void cc_impl_release(struct cc_impl_file* file) {
  cc_impl_close(file);
  if (file->start) munmap(file->start, sizeof CC_IMPL_FILE_START);
  file->start = NULL;
}

/* Marks the stats as incomplete, so that readers refuse them. It overwrites "cc.format,1" with
 * "cc.lost,ERRNO", or else creates an empty .lost.csv file, which needs neither a descriptor nor disk space.
 * `file` may be null. */
CC_IMPL_LOCAL void cc_impl_mark_loss(const struct cc_impl_file* file, const struct cc_impl_destination* to,
                                     int error) {
  char text[CC_IMPL_PATH_SIZE];
  if (file && file->start) {
    cc_impl_append_number(text, 1000 + (unsigned)error % 1000);
    memcpy(file->start + sizeof CC_IMPL_COLUMNS - 1, "cc.lost,", 8);
    memcpy(file->start + sizeof CC_IMPL_COLUMNS - 1 + 8, text + 1, 3);
  } else if (cc_impl_check_destination(to) == 0) {
    stpcpy(cc_impl_stem(text, to), ".lost.csv");
    mknod(text, S_IFREG | 0666, 0);
  }
}

/* NOLINTEND(modernize-use-nullptr) */
#endif
