/* Passes a gate, does what each argument names, and passes another. With PLAIN it has no gates of its own. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef PLAIN
#define CC_SCOPE(domain, name) ((void)0)
#else
#include <cc/gates.h>
#include CC_DOMAIN(demo)
#endif

static int before(void) {
  CC_SCOPE(demo, "before");
  return getpid() < 0;
}

static int after(void) {
  CC_SCOPE(demo, "after");
  return getpid() < 0;
}

#define STEP(name) (strcmp(*step, name) == 0)

int main(int argc, char** argv) {
  const struct rlimit nothing = {0, 0};
  char* no_variables[] = {NULL};
  char** step;
  int status = argc < 2 || (strcmp(argv[1], "again") != 0 && before());
  for (step = argv + 1; *step && status == 0; ++step) {
    int number;
    if (STEP("close")) closefrom(0);
    if (STEP("reuse")) {
      const int file = open("own.txt", O_WRONLY | O_CREAT, 0644);
      for (number = 3; number < 1000; ++number) dup2(file, number);
    }
    if (STEP("nobody")) status = setgid(65534) || setuid(65534);
    if (STEP("chroot")) status = chroot("jail") || chdir("/");
    if (STEP("chdir")) status = chdir("/");
    if (STEP("clearenv")) status = clearenv();
    if (STEP("no_descriptors")) status = setrlimit(RLIMIT_NOFILE, &nothing);
    if (STEP("no_growth")) status = setrlimit(RLIMIT_FSIZE, &nothing);
    if (STEP("fork") && fork() != 0) exit(wait(&status) < 0 || status != 0);
    if (STEP("detach")) {
      const pid_t parent = getpid();
      if (fork() != 0) exit(0);
      setsid();
      while (getppid() == parent) usleep(1000);
    }
    if (STEP("exec")) {
      *step = (char*)"again";
      execve("/proc/self/exe", step - 1, no_variables);
      status = 1;
    }
  }
  return status || after();
}
