// Passes gates in the way that its first argument names, to try the collector.
#include <sys/wait.h>
#include <unistd.h>
#include <cc/gates.hpp>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <vector>

#include CC_DOMAIN(demo)

namespace {

void before() { CC_SCOPE(demo, "before"); }
void after() { CC_SCOPE(demo, "after"); }
void shared() { CC_SCOPE(demo, "shared"); }

void recurse(int depth) {
  CC_SCOPE(demo, "deep");
  if (depth > 1) recurse(depth - 1);
}

void run_threads() {
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([] {
      for (int hit = 0; hit < 20'000; ++hit) shared();
      after();
    });
  }
}

// Forks while other threads are in the collector, whose lock a child must not inherit as taken.
void fork_children(int count) {
  const std::jthread busy([](const std::stop_token& stop) {
    cc_impl_model_begin("busy", "busy.onnx");
    while (!stop.stop_requested()) before();
  });
  for (int i = 0; i < count; ++i) {
    if (fork() == 0) {
      shared();
      _exit(0);
    }
  }
  while (wait(nullptr) > 0) {
  }
}

void fork_once() {
  CC_SCOPE(demo, "parent");
  shared();
  if (fork() == 0) {
    shared();
    after();
    std::exit(0);
  }
  if (fork() == 0) std::exit(0);
  while (wait(nullptr) > 0) {
  }
}

void load_models() {
  cc_impl_model_begin("aa", "/models/a, b.onnx");
  before();
  cc::Gate<CC_DOMAIN_OF(demo), "marked">::pass();
  cc_impl_model_end();
  shared();
  cc_impl_seal(1);
  {
    const cc::Timer timer(cc::Gate<CC_DOMAIN_OF(demo), "marked">::handle());
  }
  after();
  cc_impl_seal(-1);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string_view way = argv[1];
  if (way == "nothing") return 0;
  errno = EDOM;
  before();
  if (errno != EDOM) return 3;
  if (way == "threads") run_threads();
  if (way == "fork") fork_once();
  if (way == "crowd") fork_children(200);
  if (way == "deep") recurse(5000);
  if (way == "models") load_models();
  if (way == "exec") execl(argv[0], argv[0], "threads", nullptr);
  if (way == "kill") {
    CC_SCOPE(demo, "unfinished");
    std::raise(SIGKILL);
  }
  if (way == "daemon") {
    for (int descriptor = 0; descriptor < 64; ++descriptor) close(descriptor);
    if (chdir("/") != 0) return 4;
    after();
    _exit(0);
  }
  if (way == "pause") {
    std::puts("paused");
    std::fflush(stdout);
    std::getchar();
    after();
  }
  if (way == "sleep") {
    CC_SCOPE(demo, "slept");
    usleep(2000);
  }
  return 0;
}
