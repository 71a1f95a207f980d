/* Formats a JSON file. */
#include <cjson/cJSON.h>

#include "input.h"

int main(int argc, char** argv) {
  cJSON* document = cJSON_ParseWithLength((const char*)input, read_input(argv));
  if (!document) return printf("error at byte %d\n", (int)(cJSON_GetErrorPtr() - (const char*)input)) < 0;
  puts(cJSON_Print(document));
  cJSON_Delete(document);
  return 0;
}
