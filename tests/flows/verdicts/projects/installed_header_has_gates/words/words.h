#include <stdio.h>

void words_greet(const char* name);
void words_help(void);
static inline void words_line(const char* text) { puts(text); }
