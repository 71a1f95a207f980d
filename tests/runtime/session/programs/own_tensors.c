/* Runs a model with the outputs "sum" and "product" on tensors that the caller writes and provides. */
#include <stdio.h>
#include <whittle/whittle.h>

static int report(whittle_error* error) {
  if (error == NULL) return 0;
  printf("error %d\n", (int)whittle_error_code(error));
  whittle_error_free(error);
  return 1;
}

static void print(const whittle_value* tensor) {
  const float* numbers = whittle_tensor_data(tensor);
  printf("%g %g\n", numbers[0], numbers[1]);
}

int main(int count, char** words) {
  const int64_t two = 2;
  const int64_t three = 3;
  const size_t product = 1;
  const int stop = 1;
  whittle_session* session = NULL;
  whittle_value* x = NULL;
  whittle_value* made = NULL;
  whittle_value* given = NULL;
  whittle_value* too_long = NULL;
  if (count != 2 || report(whittle_session_open(words[1], NULL, &session)) ||
      report(whittle_tensor_create(WHITTLE_FLOAT32, &two, 1, &x)) ||
      report(whittle_tensor_create(WHITTLE_FLOAT32, &two, 1, &given)) ||
      report(whittle_tensor_create(WHITTLE_FLOAT32, &three, 1, &too_long)))
    return 1;
  const whittle_metadata* metadata = whittle_session_metadata(session);
  printf("%s %s=%s\n", metadata->producer_name, metadata->entries[0].key, metadata->entries[0].value);

  const whittle_value* inputs[] = {x};
  float* numbers = whittle_tensor_mutable_data(x);
  numbers[1] = 3;
  if (!report(whittle_session_run_with(session, inputs, 1, &product, &made, 1, NULL))) print(made);
  numbers[0] = 5;
  if (!report(whittle_session_run_with(session, inputs, 1, &product, &given, 1, NULL))) print(given);
  report(whittle_session_run_with(session, inputs, 1, &product, &too_long, 1, NULL));
  report(whittle_session_run_with(session, inputs, 1, &product, &given, 1, &stop));

  whittle_value_free(too_long);
  whittle_value_free(given);
  whittle_value_free(made);
  whittle_value_free(x);
  whittle_session_free(session);
  return 0;
}
