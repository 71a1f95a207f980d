#include <stdlib.h>

void show8(void);
void show12(void);

int main(int argc, char** argv) {
  (atoi(argv[argc - 1]) == 8 ? show8 : show12)();
  return 0;
}
