// Keeps a node in a job whose ranks may restart.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "dataplane/member.hpp"
#include "dataplane/seat.hpp"
#include "recovery/session.hpp"

namespace oriel::detail {

/// Whenever the board calls a meeting, its thread replaces the node's member with a new one, in
/// place and under the seat. So every wire can take a restarted rank, and none knows of restarts.
class Warden {
 public:
  /// Reads the rank's logs. Throws `log_failed` or `not_recoverable`.
  static std::unique_ptr<Warden> make(const dataplane::Config& config);
  Warden(const dataplane::Config& config, recovery::Board board);
  Warden(const Warden&) = delete;
  Warden& operator=(const Warden&) = delete;
  ~Warden() = default;

  // The start, in this order.
  dataplane::Member meet();
  recovery::Circle& attach(dataplane::Member& member);
  void start(dataplane::Member& member, dataplane::Seat& seat);

  /// Serves the other ranks until all have finished, unless there is no deadline. After this, no
  /// rank can restart.
  Errc leave(dataplane::Member& member, dataplane::Seat& seat,
             std::optional<Deadline> deadline) noexcept;

  /// Needs the engine.
  recovery::Session& session() noexcept { return session_; }
  std::atomic<bool> is_receiving = false;

 private:
  void watch(dataplane::Member& member, dataplane::Seat& seat);
  void rejoin(dataplane::Member& member) noexcept;
  void make_final() noexcept;
  [[nodiscard]] bool is_called_off() const noexcept;
  [[nodiscard]] bool await_calling_off() const noexcept;

  dataplane::Config config_;
  dataplane::Reunion reunion_;
  recovery::Board board_;
  std::unique_ptr<recovery::Logger> logger_;
  recovery::Session session_;
  std::thread thread_;
};

}  // namespace oriel::detail
