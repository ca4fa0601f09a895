// A process that has a node forks a child, which calls no `exec`.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "../harness.hpp"

namespace oriel::test {
namespace {

using namespace std::chrono_literals;

/// For waits that the death should end.
constexpr std::chrono::seconds long_enough = 20s;

std::filesystem::path in_job_directory(const char* name) {
  return std::filesystem::path(std::getenv("ORIEL_JOB_DIR")) / name;
}

void await_file(const std::filesystem::path& path) {
  for (auto left = 3 * long_enough / briefly; left > 0 && !exists(path); --left) {
    std::this_thread::sleep_for(briefly);
  }
}

/// Forks a child that outlives the test, and dies.
[[noreturn]] void leave_a_child_and_die() {
  if (fork() == 0) {
    await_file(in_job_directory("is-over"));
    _exit(0);
  }
  std::raise(SIGKILL);
  std::abort();
}

/// Runs `body` in a process that stays a zombie while this lasts, so its number shows no death.
class Victim {
 public:
  explicit Victim(const std::function<void()>& body) : id_(fork()) {
    if (id_ != 0) return;
    try {
      body();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
    }
    _exit(1);
  }
  Victim(const Victim&) = delete;
  Victim& operator=(const Victim&) = delete;
  ~Victim() {
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
    std::ofstream(in_job_directory("is-over")) << "yes";
  }

  /// Waits for its end, and returns whether that was the planned one.
  [[nodiscard]] bool dies() const {
    siginfo_t end{};
    return waitid(P_PID, id_, &end, WEXITED | WNOWAIT) == 0 && end.si_code == CLD_KILLED;
  }

 private:
  pid_t id_;
};

/// Tries again while `make` throws: the kernel frees some devices a moment after their process.
Node retry_making(const std::function<Node()>& make) {
  for (auto left = long_enough / briefly; left > 0; --left) {
    try {
      return make();
    } catch (const Error&) {
      std::this_thread::sleep_for(briefly);
    }
  }
  return make();
}

TEST(ForkedChild, HidesNoRanksDeathAndLeavesItsWireToASuccessor) {
  if (launched_rank() == 1) {
    const Victim victim([] {
      Node node;
      auto window = Window<Word>::allocate(node.world(), 1);
      auto epoch = window.lock(0, Lock::exclusive);
      epoch.flush();
      node.world().send_synchronous(0, 1, {});
      leave_a_child_and_die();
    });
    EXPECT_TRUE(victim.dies());
    await_file(in_job_directory("has-noticed"));
    EXPECT_NO_THROW(Node({.rank = 0, .size = 1}));
    return;
  }
  Node node;
  auto window = Window<Word>::allocate(node.world(), 1);
  node.world().receive(1, 1, {});
  // On a network, it takes a frame to draw "port unreachable".
  EXPECT_ERROR_NAMING(peer_lost, "rank 1", [&] {
    for (auto left = long_enough / briefly; left > 0; --left) {
      node.world().send(1, 2, {}, long_enough);
      std::this_thread::sleep_for(briefly);
    }
  }());
  EXPECT_ERROR(owner_died, window.lock(0, Lock::exclusive, long_enough).flush());
  std::ofstream(in_job_directory("has-noticed")) << "yes";
}

TEST(ForkedChild, HidesNoClientsDeath) {
  const std::string address = in_job_directory("socket");
  const Victim client([&] {
    Node node = retry_making([&] { return Node::connect(address); });
    node.world().send(0, 1, {});
    node.world().receive(0, 1, {});
    leave_a_child_and_die();
  });
  Node node = Node::listen(address);
  const Rank rank = node.world().receive(any_source, 1, {}).source;
  Request last = node.world().receive_async(rank, 2, {});
  node.world().send(rank, 1, {});
  EXPECT_ERROR(peer_lost, last.wait(long_enough));
  EXPECT_TRUE(client.dies());
}

TEST(ForkedChild, HidesNoServersDeathAndLeavesItsAddressToASuccessor) {
  const std::string address = in_job_directory("socket");
  const Victim server([&] {
    Node node = Node::listen(address);
    node.world().send_synchronous(node.world().receive(any_source, 1, {}).source, 1, {});
    leave_a_child_and_die();
  });
  Node node = retry_making([&] { return Node::connect(address); });
  node.world().send(0, 1, {});
  node.world().receive(0, 1, {});
  EXPECT_ERROR(peer_lost, node.world().receive(0, 2, {}, long_enough));
  EXPECT_TRUE(server.dies());
  EXPECT_NO_THROW((void)Node::listen(address));
}

// The child unwinds through every kind of handle, and then runs the exit handlers.
TEST(ForkedChild, ThatExitsNormallyLeavesItsParentWhole) {
  const auto use_every_handle = [] {
    Node node;
    Group& world = node.world();
    const Rank other = 1 - world.rank();
    Group group = world.split(0, 0);
    auto window = Window<Word>::allocate(world, 1);
    auto exposed = Window<Word>::allocate(world, 1);
    Word received = 0;
    Request request = group.receive_async(other, 1, std::span(&received, 1));
    CompletionQueue queue(node);
    queue.add(group.receive_async(other, 2, {}), 2);
    send_word(group, other, 3, 3);
    Message message = group.matched_probe(other, 3);
    auto exposure = exposed.post(std::array{other});
    auto access = exposed.start(std::array{other});
    auto epoch = window.lock(other, Lock::exclusive);
    epoch.put(0, 7);
    epoch.flush();

    const pid_t child = fork();
    if (child == 0) return true;
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);

    world.barrier();
    EXPECT_ERROR(timed_out, window.lock(world.rank(), Lock::shared, briefly));
    world.barrier();
    epoch.unlock();
    access.complete();
    exposure.wait();
    send_word(group, other, 1, 1);
    group.send(other, 2, {});
    request.wait();
    EXPECT_EQ(received, 1U);
    message.receive(std::span(&received, 1));
    EXPECT_EQ(received, 3U);
    EXPECT_EQ(window.lock(world.rank(), Lock::shared).get(0), 7U);
    exercise(world);
    return false;
  };
  if (!use_every_handle()) return;
  // A sanitizer would report what the child must leak.
  ORIEL_TEST_SANITIZED ? _exit(0) : std::exit(0);
}

}  // namespace
}  // namespace oriel::test
