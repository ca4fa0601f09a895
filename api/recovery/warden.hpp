// Keeps a node in a job whose ranks may restart.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "dataplane/engine/runtime.hpp"
#include "dataplane/progress/executor.hpp"
#include "recovery/incarnation.hpp"

namespace oriel::detail {

/// Whenever the board calls a meeting, its thread replaces the node's runtime with a new one, in
/// place and under the executor. So every wire can take a restarted rank, and none knows of
/// restarts.
class RecoveryManager {
 public:
  /// Reads the rank's logs. Throws `log_failed` or `not_recoverable`.
  static std::unique_ptr<RecoveryManager> make(const dataplane::Config& config);
  RecoveryManager(const dataplane::Config& config, recovery::JobControlPage board);
  RecoveryManager(const RecoveryManager&) = delete;
  RecoveryManager& operator=(const RecoveryManager&) = delete;
  ~RecoveryManager() = default;

  // The start, in this order.
  dataplane::Runtime meet();
  recovery::LoggedGroup& attach(dataplane::Runtime& runtime);
  void start(dataplane::Runtime& runtime, dataplane::Executor& executor);

  /// Serves the other ranks until all have finished, unless there is no deadline. After this, no
  /// rank can restart.
  Errc leave(dataplane::Runtime& runtime, dataplane::Executor& executor,
             std::optional<Deadline> deadline) noexcept;

  /// Needs the engine.
  recovery::Incarnation& session() noexcept { return session_; }
  std::atomic<bool> is_receiving = false;

 private:
  void watch(dataplane::Runtime& runtime, dataplane::Executor& executor);
  void rejoin(dataplane::Runtime& runtime) noexcept;
  void make_final() noexcept;
  [[nodiscard]] bool is_called_off() const noexcept;
  [[nodiscard]] bool await_calling_off() const noexcept;

  dataplane::Config config_;
  dataplane::RejoinState rejoin_state_;
  recovery::JobControlPage control_page_;
  std::unique_ptr<recovery::EventLogger> logger_;
  recovery::Incarnation session_;
  std::thread thread_;
};

}  // namespace oriel::detail
