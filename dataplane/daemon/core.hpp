// One pinned core of the dataplane: it polls its port's queues and its clients' sessions.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "base/epoll_set.hpp"
#include "dataplane/daemon/client_session.hpp"
#include "dataplane/progress/backoff.hpp"
#include "dataplane/progress/wire_sleep.hpp"

namespace oriel::dataplane {

class Core {
 public:
  /// `wake(index)` wakes another core.
  Core(Network& network, std::size_t index, int cpu, bool spins,
       std::function<void(std::size_t)> wake);
  ~Core() { stop(); }

  /// Throws `bad_option` if the thread cannot be pinned.
  void start();
  void stop() noexcept;

  // For any thread.

  [[nodiscard]] std::size_t index() const noexcept { return index_; }
  void wake() noexcept { sleep_.interrupt_surely(); }
  /// Runs `act` on the core, between polls, and returns its result or throws what it threw. It
  /// allocates nothing, so a client can be detached with a full heap.
  template <class Act>
  auto call(Act act) {
    if constexpr (std::is_void_v<decltype(act())>) {
      submit(std::ref(act));
    } else {
      decltype(act()) result{};
      call([&] { result = act(); });
      return result;
    }
  }

  // For the core itself.

  /// Until the session is removed, a write to the eventfd `wakeup` wakes the core.
  ClientSession& add_session(ClientSession::Client client, const base::Descriptor& wakeup);
  void remove_session(const ClientSession& session, const base::Descriptor& wakeup) noexcept;
  void describe(const telemetry::Report& report) const;

 private:
  using Activity = Engine::Activity;

  struct Task {
    std::function<void()> act;
    std::exception_ptr failure{};
    base::ListHook hook{};  ///< Linked until it has run.
  };

  void submit(std::function<void()> act);
  void run();
  Activity poll();
  [[gnu::cold]] void drop_for_memory(ClientSession& session) noexcept;
  void run_tasks();
  void back_off();
  void arm();
  void disarm() noexcept;
  void sleep(Duration idle_time);
  void share_pool() noexcept;

  Network& network_;
  std::size_t index_;
  int cpu_;
  drivers::dpdk::Switch switch_;
  std::list<ClientSession> sessions_;
  base::EpollSet client_wakeups_;
  WireSleep sleep_;

  Time now_;
  Time last_busy_;
  Backoff backoff_;
  bool is_armed_ = false;          // the next idle round ends in a sleep
  bool has_told_clients_ = false;  // that they must wake the core
  bool is_out_of_memory_ = false;  // an allocation has failed in the current session's poll
  std::uint64_t sleeps_ = 0;
  std::uint64_t busy_polls_ = 0;

  alignas(drivers::shm::line_pair) std::atomic<bool> has_tasks_ = false;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  base::List<Task, &Task::hook> tasks_;
  std::condition_variable task_done_;
  std::thread thread_;
};

}  // namespace oriel::dataplane
