// A rank that uses rings, a mapped window and a lock, prints its process id, and waits to be
// killed.
#include <unistd.h>

#include <cstdio>
#include <oriel/oriel.hpp>

int main() {
  try {
    oriel::Node node;
    auto window = oriel::Window<int>::allocate(node.world(), 1024);
    const auto home = window.lock(0, oriel::Lock::shared);
    home.fetch_add(0, 1);
    node.world().barrier();
    std::printf("%d\n", getpid());
    std::fflush(stdout);
    pause();
  } catch (const oriel::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return 1;
}
