#include <stdio.h>

typedef const char* Name;
