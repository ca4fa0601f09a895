// A job in which rank 1 fails first, with status 7, but is the last to exit. The others fail
// because of it, with status 1. The first argument says how rank 1 fails, and the second how they
// notice. With a third, every rank has got over the loss of a server before that.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <oriel/oriel.hpp>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;

constexpr oriel::Rank failing_rank = 1;

struct GivingUp {};

/// Lasts until the launcher has collected some other rank, and well beyond.
void clean_up_slowly(const std::vector<pid_t>& processes) {
  while (::kill(processes.front(), 0) == 0) std::this_thread::sleep_for(1ms);
  std::this_thread::sleep_for(300ms);
}

void receive_from_failing_rank(oriel::Group& world, std::string_view noticing) {
  int word = 0;
  if (noticing != "code") return void(world.receive(failing_rank, 0, std::span(&word, 1)));
  oriel::Request request = world.receive_async(failing_rank, 0, std::span(&word, 1));
  oriel::Status status;
  while (request.try_wait(status) == oriel::Errc::would_block) std::this_thread::yield();
  std::_Exit(EXIT_FAILURE);
}

/// In the order of the ranks.
void lose_a_server(oriel::Group& world) {
  const std::string address = std::getenv("ORIEL_JOB_DIR") + std::string("/server");
  for (oriel::Rank turn = 0; turn < world.size(); ++turn, world.barrier()) {
    if (turn != world.rank()) continue;
    oriel::Node client = [&] {
      const oriel::Node server = oriel::Node::listen(address);
      return oriel::Node::connect(address);
    }();
    try {
      client.world().receive(0, 0, {});
    } catch (const oriel::Error&) {
      std::this_thread::sleep_for(20ms);
    }
  }
}

}  // namespace

int main(int count, char** words) {
  const std::string_view failing = words[1];
  const std::string_view noticing = words[2];
  std::vector<pid_t> processes;
  try {
    oriel::Node node;
    oriel::Group& world = node.world();
    const pid_t own = ::getpid();
    processes.resize(world.size());
    world.allgather(std::span(&own, 1), processes);
    world.barrier();
    if (count > 3) lose_a_server(world);
    if (world.rank() != failing_rank && failing != "after_the_job")
      receive_from_failing_rank(world, noticing);
    if (world.rank() == failing_rank && failing == "exit") std::_Exit(7);
    if (world.rank() == failing_rank && failing == "throw") throw GivingUp();
  } catch (const GivingUp&) {
    clean_up_slowly(processes);
    return 7;
  } catch (const oriel::Error&) {
    if (noticing == "crash") std::raise(SIGKILL);
    return EXIT_FAILURE;
  }
  // Here every rank has left in good order, so nobody's failure is another's fault.
  if (failing == "after_the_job" && ::getpid() == processes.front()) return 5;
  clean_up_slowly(processes);
  return 7;
}
