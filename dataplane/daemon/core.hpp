// One pinned core of the dataplane: it polls its queues and its programs' desks.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "dataplane/daemon/client_session.hpp"
#include "dataplane/progress/backoff.hpp"

namespace oriel::dataplane {

class Core {
 public:
  /// `wake(index)` wakes another core.
  Core(Network& network, std::size_t index, int cpu, bool spins,
       std::function<void(std::size_t)> wake);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core() { stop(); }

  /// Throws `bad_option` if the thread cannot be pinned.
  void start();
  void stop() noexcept;

  // For any thread.

  [[nodiscard]] std::size_t index() const noexcept { return index_; }
  void wake() noexcept;
  /// Runs `act` on the core, between polls, and returns its result or throws what it threw. It
  /// allocates nothing, so a program can be seen out with a full heap.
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

  /// A write to `bell` then wakes the core, until the desk is removed.
  ClientSession& add_desk(ClientSession::Program program, const base::Descriptor& bell);
  void remove_desk(const ClientSession& desk, const base::Descriptor& bell) noexcept;
  void describe(const telemetry::Report& report) const;

 private:
  struct Task {
    std::function<void()> act;
    std::exception_ptr failure{};
    base::ListHook hook{};  ///< Linked until it has run.
  };

  void submit(std::function<void()> act);
  void run();
  bool poll();
  [[gnu::cold]] void drop_for_memory(ClientSession& desk) noexcept;
  void run_tasks();
  void rest();
  void set_asleep(bool is_asleep) noexcept;
  void watch(const base::Descriptor& bell) const;
  void share_pool() noexcept;

  Network& network_;
  std::size_t index_;
  int cpu_;
  bool spins_;
  drivers::dpdk::Switch switch_;
  std::list<ClientSession> desks_;
  base::Descriptor bells_;  // an epoll set
  base::Descriptor own_bell_;

  Time now_;
  Time last_busy_;
  Backoff pacing_;
  bool is_armed_ = false;
  bool is_out_of_memory_ = false;  // the heap has refused an allocation in the work at hand
  std::uint64_t naps_ = 0;

  alignas(drivers::shm::line_pair) std::atomic<bool> is_asleep_ = false;
  std::atomic<bool> has_tasks_ = false;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  base::List<Task, &Task::hook> tasks_;
  std::condition_variable task_done_;
  std::thread thread_;
};

}  // namespace oriel::dataplane
