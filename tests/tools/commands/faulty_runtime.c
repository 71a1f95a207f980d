/* Stands in front of the real runtime, and puts the fault that $FAULT names into a run.
 *
 * "last bit", "baseline" and "crash" go by the first output. The others are followed by the names of the
 * outputs that they change, and after "alone" they strike only in a model with one output, as a faulty fusion
 * would. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <whittle/whittle.h>

static int has_word(const char* word) {
  char fault[256];
  char wanted[256];
  snprintf(fault, sizeof fault, " %s ", getenv("FAULT") != NULL ? getenv("FAULT") : "");
  snprintf(wanted, sizeof wanted, " %s ", word);
  return strstr(fault, wanted) != NULL;
}

static void spoil(whittle_value* output) {
  if (whittle_value_type(output) == WHITTLE_INT64) {
    if (has_word("tip")) *(int64_t*)whittle_tensor_data(output) = 1;
    return;
  }
  float* elements = (float*)whittle_tensor_data(output);
  for (size_t i = 0; i < whittle_value_count(output); ++i) {
    if (has_word("scale")) elements[i] *= 1.01F;
    if (has_word("shift") || (has_word("second") && i == 1)) elements[i] += 0.01F;
  }
  if (has_word("tip")) elements[1] = nextafterf(elements[1], INFINITY);
}

whittle_error* whittle_session_run(const whittle_session* session, const whittle_value* const* inputs,
                                   size_t input_count, whittle_value** outputs, size_t output_count) {
  __typeof__(whittle_session_run)* real = dlsym(RTLD_NEXT, "whittle_session_run");
  whittle_error* error = real(session, inputs, input_count, outputs, output_count);
  if (error != NULL) return error;
  float* elements = (float*)whittle_tensor_data(outputs[0]);
  const int is_baseline = strcmp(whittle_session_isa(session), "baseline") == 0;
  if (has_word("last bit") || (has_word("baseline") && is_baseline))
    elements[1] = nextafterf(elements[1], INFINITY);
  if (has_word("crash") && elements[0] < 0) abort();
  for (size_t i = 0; i < output_count && (output_count == 1 || !has_word("alone")); ++i) {
    if (has_word(whittle_port_name(whittle_session_output(session, i)))) spoil(outputs[i]);
  }
  return NULL;
}
