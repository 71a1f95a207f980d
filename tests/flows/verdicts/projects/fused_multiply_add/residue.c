#include <stdio.h>
#include <stdlib.h>

/* For 0.1 and 10 this is 0 if the product is rounded first, and 2^-54 if it is not. */
static double residue(double a, double b) { return a * b - 1; }

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  printf("%a\n", residue(atof(argv[1]), atof(argv[2])));
  return 0;
}
