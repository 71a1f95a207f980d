/* The journal is shared memory in which cc-collect gets a second copy of every row. It takes no descriptor,
 * path, permission or disk space, so it works where a stats file does not. A process finds it through
 * CC_COLLECT_JOURNAL or, if its environment was cleared, by looking for a cc-collect among its ancestors.
 *
 * Nothing here locks or allocates. It compiles as C89 and as C++. */
#ifndef CC_IMPL_JOURNAL_H
#define CC_IMPL_JOURNAL_H

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

/* NOLINTBEGIN(modernize-use-nullptr): this is C too */
#define CC_IMPL_LOCAL static __attribute__((unused))

enum {
  CC_IMPL_JOURNAL_KEYS = 4, /* for each pid, since containers may share memory and yet repeat pids */
  CC_IMPL_JOURNAL_HASHES = 1 << 18,
  CC_IMPL_JOURNAL_WORDS = 7 << 20,
  CC_IMPL_RECORD_IS_WHOLE = 1 << 30
};

/* A record is a word with its length in words, then a domain and a name, each with its NUL. If the domain is
 * empty, the name is rows of CSV. Pages cost nothing until they are written. */
struct cc_impl_journal {
  uint64_t used;  /* words */
  int32_t closed; /* cc-collect has read it */
  int32_t needed; /* some process has no other way to record */
  int32_t lost;   /* the errno with which a process failed to write a row that did not fit in here either */
  int32_t unused;
  uint64_t
      hashes[CC_IMPL_JOURNAL_HASHES]; /* of the records, so that a thousand processes take the room of one */
  uint32_t words[CC_IMPL_JOURNAL_WORDS];
};

/* A pid has at most 22 bits. */
CC_IMPL_LOCAL int cc_impl_journal_key(int pid, int choice) { return 0x57000000 | choice << 22 | pid; }

/* Returns the new end of the text. */
CC_IMPL_LOCAL char* cc_impl_append_number(char* end, unsigned number) {
  if (number >= 10) end = cc_impl_append_number(end, number / 10);
  *end++ = (char)('0' + number % 10);
  *end = '\0';
  return end;
}

CC_IMPL_LOCAL int cc_impl_parse_number(const char* text) {
  unsigned number = 0;
  for (; *text >= '0' && *text <= '9'; ++text) number = number * 10 + (unsigned)(*text - '0');
  return (int)number;
}

/* The parent's pid, or zero if it is unknown. /proc/PID/stat starts with "PID (NAME) STATE PARENT ", and only
 * the name can hold a ')'. */
CC_IMPL_LOCAL int cc_impl_parent_of(int pid) {
  char text[128];
  const char* name_end;
  ssize_t size;
  int file;
  stpcpy(cc_impl_append_number(stpcpy(text, "/proc/"), (unsigned)pid), "/stat");
  file = open(text, O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  size = read(file, text, sizeof text - 1);
  close(file);
  text[size < 0 ? 0 : size] = '\0';
  name_end = strrchr(text, ')');
  return name_end && strlen(name_end) > 4 ? cc_impl_parse_number(name_end + 4) : 0;
}

/* The id of the journal with this key, or -1. If `creator` is not zero, that process must have created it. */
CC_IMPL_LOCAL int cc_impl_journal_at(int key, int creator) {
  struct shmid_ds status;
  const int id = shmget(key, 0, 0);
  if (id < 0 || shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(struct cc_impl_journal))
    return -1;
  return creator == 0 || status.shm_cpid == creator ? id : -1;
}

/* The id of the journal, or -1 if this process does not run under cc-collect. */
CC_IMPL_LOCAL int cc_impl_find_journal(void) {
  const char* const given = secure_getenv("CC_COLLECT_JOURNAL");
  int id = -1, pid, choice;
  if (given) return cc_impl_journal_at(cc_impl_parse_number(given), 0);
  for (pid = getppid(); pid > 0; pid = cc_impl_parent_of(pid)) {
    for (choice = 0; choice < CC_IMPL_JOURNAL_KEYS; ++choice) {
      id = cc_impl_journal_at(cc_impl_journal_key(pid, choice), pid);
      if (id >= 0) return id;
    }
  }
  return id;
}

/* Null if there is none. Threads may race to fill `*attached`. */
CC_IMPL_LOCAL struct cc_impl_journal* cc_impl_attach_journal(struct cc_impl_journal** attached, int id) {
  struct cc_impl_journal* journal = __atomic_load_n(attached, __ATOMIC_ACQUIRE);
  if (journal || id < 0) return journal;
  journal = (struct cc_impl_journal*)shmat(id, NULL, 0);
  if ((intptr_t)journal == -1) return NULL;
  __atomic_store_n(attached, journal, __ATOMIC_RELEASE);
  return journal;
}

/* FNV-1a, with the NUL. */
CC_IMPL_LOCAL uint64_t cc_impl_hash(uint64_t hash, const char* text) {
  do {
    hash = (hash ^ (unsigned char)*text) * ((uint64_t)1 << 40 | 0x1b3);
  } while (*text++);
  return hash;
}

/* The slot that holds the hash, or else a free slot. Null if 64 probes find neither. */
CC_IMPL_LOCAL uint64_t* cc_impl_place_of(struct cc_impl_journal* journal, uint64_t hash) {
  unsigned step;
  for (step = 0; step < 64; ++step) {
    uint64_t* const place = &journal->hashes[((hash >> 32) + step) % CC_IMPL_JOURNAL_HASHES];
    const uint64_t held = __atomic_load_n(place, __ATOMIC_ACQUIRE);
    if (held == hash || held == 0) return place;
  }
  return NULL;
}

/* Whether cc-collect will get the record. */
CC_IMPL_LOCAL int cc_impl_add_record(struct cc_impl_journal* journal, const char* domain, const char* name) {
  const uint64_t hash = cc_impl_hash(cc_impl_hash(0x811c9dc5, domain), name) | 1;
  uint64_t* const place = cc_impl_place_of(journal, hash);
  const size_t words = 1 + (strlen(domain) + strlen(name) + 2 + 3) / 4;
  uint64_t start;
  if (place && __atomic_load_n(place, __ATOMIC_ACQUIRE) == hash) return 1;
  start = __atomic_fetch_add(&journal->used, words, __ATOMIC_SEQ_CST);
  if (start > CC_IMPL_JOURNAL_WORDS || words > CC_IMPL_JOURNAL_WORDS - start) return 0;
  __atomic_store_n(&journal->words[start], (uint32_t)words, __ATOMIC_SEQ_CST);
  stpcpy(stpcpy((char*)&journal->words[start + 1], domain) + 1, name);
  __atomic_store_n(&journal->words[start], (uint32_t)words | CC_IMPL_RECORD_IS_WHOLE, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&journal->closed, __ATOMIC_SEQ_CST)) return 0;
  if (place) __atomic_store_n(place, hash, __ATOMIC_RELEASE);
  return 1;
}

/* Sends a row to the journal, and returns whether it is now in the journal or in a stats file. `error` is the
 * errno from writing the file, or zero if that worked. */
CC_IMPL_LOCAL int cc_impl_send(struct cc_impl_journal* journal, const char* domain, const char* name,
                               int error) {
  const int added = journal && cc_impl_add_record(journal, domain, name);
  if (journal && error) __atomic_store_n(added ? &journal->needed : &journal->lost, error, __ATOMIC_SEQ_CST);
  return added || !error;
}

/* NOLINTEND(modernize-use-nullptr) */
#endif
