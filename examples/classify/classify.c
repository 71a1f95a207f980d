/* Draws four shapes and asks the example model what they are.
 *
 * usage: classify examples/shapes/shapes.onnx */
#include <math.h>
#include <stdio.h>
#include <whittle/whittle.h>

enum { kCircle, kSquare, kTriangle, kCross, kShapes };
enum { kSide = 28, kRadius = 9 };

static const char* const kNames[kShapes] = {"circle", "square", "triangle", "cross"};

/* How far a point is from the outline of a shape around the origin. */
static float distance(int shape, float x, float y) {
  const float far = fmaxf(fabsf(x), fabsf(y));
  const float near = fminf(fabsf(x), fabsf(y));
  switch (shape) {
    case kCircle: return fabsf(hypotf(x, y) - kRadius);
    case kSquare: return fabsf(far - (0.75F * kRadius));
    case kTriangle: return fabsf(fmaxf((0.866F * fabsf(x)) - (0.5F * y), y) - (0.5F * kRadius));
    default: return hypotf(near, fmaxf(far - kRadius, 0));
  }
}

static void draw(int shape, float picture[kSide][kSide]) {
  const float centre = (kSide - 1) / 2.0F;
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      const float brightness = 1.4F - distance(shape, (float)x - centre, (float)y - centre);
      picture[y][x] = fminf(fmaxf(brightness, 0), 1);
    }
  }
}

static int print_answers(const whittle_value* output) {
  if (output == NULL || whittle_value_kind(output) != WHITTLE_TENSOR ||
      whittle_value_type(output) != WHITTLE_FLOAT32 ||
      whittle_value_count(output) != (size_t)kShapes * kShapes) {
    fprintf(stderr, "classify: the model does not give %d probabilities for each picture\n", kShapes);
    return 1;
  }
  const float* probabilities = whittle_tensor_data(output);
  for (int shape = 0; shape < kShapes; ++shape, probabilities += kShapes) {
    int best = 0;
    for (int answer = 1; answer < kShapes; ++answer) {
      if (probabilities[answer] > probabilities[best]) best = answer;
    }
    printf("drew a %s, saw a %s:", kNames[shape], kNames[best]);
    /* All of them, with enough digits to tell any two floats apart, so that cc-verify sees every bit. */
    for (int answer = 0; answer < kShapes; ++answer) printf(" %.9g", probabilities[answer]);
    printf("\n");
  }
  return 0;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: classify MODEL\n");
    return 2;
  }
  static float pictures[kShapes][kSide][kSide];
  for (int shape = 0; shape < kShapes; ++shape) draw(shape, pictures[shape]);

  const int64_t dims[] = {kShapes, 1, kSide, kSide};
  whittle_session* session = NULL;
  whittle_value* input = NULL;
  whittle_value* output = NULL;
  whittle_error* error = whittle_session_open(argv[1], NULL, &session);
  if (error == NULL) error = whittle_tensor_wrap(WHITTLE_FLOAT32, dims, 4, pictures, sizeof pictures, &input);
  if (error == NULL) {
    const whittle_value* inputs[] = {input};
    error = whittle_session_run(session, inputs, 1, &output, 1);
  }

  int status = 1;
  if (error == NULL) {
    status = print_answers(output);
  } else {
    fprintf(stderr, "classify: %s\n", whittle_error_message(error));
  }
  whittle_error_free(error);
  whittle_value_free(output);
  whittle_value_free(input);
  whittle_session_free(session);
  return status;
}
