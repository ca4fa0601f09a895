// Counts a process's nodes from outside the library, by their standby threads.
#include <glob.h>
#include <stdio.h>
#include <string.h>

int count_nodes(void) {
  glob_t threads;
  int count = 0;
  if (glob("/proc/self/task/*/comm", 0, NULL, &threads) != 0) return -1;
  for (size_t index = 0; index < threads.gl_pathc; ++index) {
    char name[32] = "";
    FILE* file = fopen(threads.gl_pathv[index], "r");
    if (file == NULL) continue;
    if (fgets(name, sizeof name, file) != NULL && strcmp(name, "oriel-standby\n") == 0) ++count;
    fclose(file);
  }
  globfree(&threads);
  return count;
}
