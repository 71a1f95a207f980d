#include <stdio.h>

static const char long_form[100000] = "Good morning", short_form[100000] = "Hi";
void polite(const char* name) { printf("%s, %s\n", long_form, name); }
void curt(const char* name) { printf("%s, %s\n", short_form, name); }

int main(int argc, char** argv) {
  void (*volatile greet[])(const char*) = {curt, polite};
  greet[POLITE](argv[argc - 1]);
  return 0;
}
