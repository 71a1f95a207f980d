/* How onnxruntime's files are named. It is C, for the sake of redirect.c. */
#ifndef CC_ONNXRUNTIME_NAMES_H
#define CC_ONNXRUNTIME_NAMES_H

#include <string.h>

static inline const char* cc_file_name(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

/* libonnxruntime.so with any version, also with the hash that wheels add: libonnxruntime-1a2b3c4d.so.1. */
static inline int cc_is_onnxruntime_library(const char* path) {
  static const char stem[] = "libonnxruntime";
  const char* name = cc_file_name(path);
  if (strncmp(name, stem, sizeof stem - 1) != 0) return 0;
  name += sizeof stem - 1;
  if (*name == '-' && strspn(name + 1, "0123456789abcdef") >= 8)
    name += 1 + strspn(name + 1, "0123456789abcdef");
  return strncmp(name, ".so", 3) == 0;
}

static inline int cc_is_onnxruntime(const char* path) {
  return cc_is_onnxruntime_library(path) || strstr(cc_file_name(path), "onnxruntime_pybind11_state");
}

#endif
