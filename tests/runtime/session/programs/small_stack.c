/* small_stack MODEL KILOBYTES: loads, runs and frees a model on a thread with that much stack. The model
 * takes a float [1] and a bool. Prints the result or the error, and on another line the bytes of stack used.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <whittle/whittle.h>

enum { kGuard = 1 << 20, kPaint = 0xA5 };

static void* load_and_run(void* path) {
  const char* options[] = {"threads=1", NULL};
  const int64_t dims[] = {1};
  const float x = 3;
  const char yes = 1;
  whittle_session* session = NULL;
  whittle_value* inputs[2] = {NULL, NULL};
  whittle_value* output = NULL;
  whittle_error* error = whittle_session_open(path, options, &session);
  if (!error) error = whittle_tensor_wrap(WHITTLE_FLOAT32, dims, 1, &x, sizeof x, &inputs[0]);
  if (!error) error = whittle_tensor_wrap(WHITTLE_BOOL, NULL, 0, &yes, 1, &inputs[1]);
  if (!error) error = whittle_session_run(session, (const whittle_value* const*)inputs, 2, &output, 1);
  if (error) puts(whittle_error_message(error));
  if (!error) printf("%g\n", *(const float*)whittle_tensor_data(output));
  whittle_session_free(session);
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const size_t size = strtoul(argv[2], NULL, 10) << 10;
  unsigned char* stack =
      (unsigned char*)mmap(NULL, kGuard + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + kGuard;
  if (mprotect(stack, size, PROT_READ | PROT_WRITE) != 0) return 2;
  memset(stack, kPaint, size);
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  if (pthread_attr_setstack(&attributes, stack, size) != 0) return 2;
  if (pthread_create(&thread, &attributes, load_and_run, argv[1]) != 0) return 2;
  pthread_join(thread, NULL);
  size_t untouched = 0;
  while (stack[untouched] == kPaint) ++untouched;
  printf("%zu\n", size - untouched);
  return 0;
}
