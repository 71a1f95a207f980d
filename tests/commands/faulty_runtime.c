/* Stands in front of the real runtime, and puts the fault that $FAULT names into a run. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <whittle/whittle.h>

static int has_fault(const char* name) {
  const char* fault = getenv("FAULT");
  return fault != NULL && strcmp(fault, name) == 0;
}

whittle_error* whittle_session_run(const whittle_session* session, const whittle_value* const* inputs,
                                   size_t input_count, whittle_value** outputs, size_t output_count) {
  __typeof__(whittle_session_run)* real = dlsym(RTLD_NEXT, "whittle_session_run");
  whittle_error* error = real(session, inputs, input_count, outputs, output_count);
  if (error != NULL) return error;
  float* elements = (float*)whittle_tensor_data(outputs[0]);
  const int is_baseline = strcmp(whittle_session_isa(session), "baseline") == 0;
  if (has_fault("last bit") || (has_fault("baseline") && is_baseline))
    elements[1] = nextafterf(elements[1], INFINITY);
  if (has_fault("crash") && elements[0] < 0) abort();
  return NULL;
}
