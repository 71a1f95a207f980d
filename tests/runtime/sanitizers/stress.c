/* stress threads|growth MODEL: uses a session of the example model hard, and prints what it saw. */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <whittle/whittle.h>

enum { kSide = 28, kLargestBatch = 16, kThreads = 4 };

static const char* model;
static float image[kLargestBatch * kSide * kSide];

static void check(whittle_error* error) {
  if (error == NULL) return;
  puts(whittle_error_message(error));
  exit(1);
}

static whittle_session* open_session(void) {
  const char* const options[] = {"threads=3", NULL};
  whittle_session* session = NULL;
  check(whittle_session_open(model, options, &session));
  return session;
}

static float first_output(const whittle_session* session, int batch) {
  const int64_t dims[] = {batch, 1, kSide, kSide};
  whittle_value* input = NULL;
  whittle_value* output = NULL;
  check(whittle_tensor_wrap(WHITTLE_FLOAT32, dims, 4, image, sizeof(float) * batch * kSide * kSide, &input));
  const whittle_value* inputs[] = {input};
  check(whittle_session_run(session, inputs, 1, &output, 1));
  const float first = *(const float*)whittle_tensor_data(output);
  whittle_value_free(output);
  whittle_value_free(input);
  return first;
}

static void* repeat(void* session) {
  const float expected = first_output(session, kLargestBatch);
  for (int run = 0; run < 20; ++run) {
    if (first_output(session, kLargestBatch) != expected) abort();
    first_output(session, 1 + (run % kLargestBatch));
  }
  whittle_session_free(open_session());
  return NULL;
}

static void print_memory(void) {
  char pages[128] = "";
  FILE* file = fopen("/proc/self/statm", "r");
  if (file == NULL || fgets(pages, sizeof pages, file) == NULL || fclose(file) != 0) abort();
  const struct mallinfo2 heap = mallinfo2();
  printf("%zu %s", heap.uordblks + heap.hblkhd, pages);
}

static void run_and_reload(const whittle_session* session, int runs) {
  for (int run = 0; run < runs; ++run) {
    first_output(session, 1 + (run % 4));
    if (run % 10 != 0) continue;
    whittle_session* other = open_session();
    first_output(other, kLargestBatch);
    whittle_session_free(other);
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  model = argv[2];
  for (size_t i = 0; i < sizeof image / sizeof *image; ++i) image[i] = (float)(i % 7) / 7;
  whittle_session* session = open_session();
  if (strcmp(argv[1], "threads") == 0) {
    pthread_t threads[kThreads];
    for (int i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, repeat, session);
    for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  } else {
    puts("heap, then statm");
    run_and_reload(session, 200);
    print_memory();
    run_and_reload(session, 10000);
    print_memory();
  }
  whittle_session_free(session);
  return 0;
}
