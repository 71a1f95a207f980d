/* refused_requests MODEL: prints how many small runs fail while another thread keeps asking for more than
 * memory_limit. The model makes a tensor of the size that it is given. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <whittle/whittle.h>

static whittle_session* session;
static atomic_bool done;

static int fails(int64_t size) {
  const int64_t dims[] = {1};
  whittle_value* input = NULL;
  whittle_value* output = NULL;
  whittle_error* error = whittle_tensor_wrap(WHITTLE_INT64, dims, 1, &size, sizeof size, &input);
  if (!error) error = whittle_session_run(session, (const whittle_value*[]){input}, 1, &output, 1);
  const int failed = error != NULL;
  whittle_error_free(error);
  whittle_value_free(output);
  whittle_value_free(input);
  return failed;
}

static void* ask_too_much(void* granted) {
  while (!done) *(int*)granted += !fails((int64_t)1 << 40);
  return NULL;
}

int main(int argc, char** argv) {
  const char* options[] = {"threads=1", "memory_limit=8000000", NULL};
  int granted = 0;
  int failed = 0;
  pthread_t thread;
  if (argc != 2 || whittle_session_open(argv[1], options, &session) != NULL) return 2;
  if (pthread_create(&thread, NULL, ask_too_much, &granted) != 0) return 2;
  for (int run = 0; run < 500000; ++run) failed += fails(4);
  done = 1;
  pthread_join(thread, NULL);
  printf("%d\n", failed);
  return granted != 0;
}
