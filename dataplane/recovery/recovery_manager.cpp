#include "dataplane/recovery/recovery_manager.hpp"

#include <fmt/core.h>

#include "base/call_system.hpp"
#include "base/thread.hpp"
#include "dataplane/messaging/errors.hpp"
#include "dataplane/recovery/remote_logger.hpp"

namespace oriel::dataplane {
namespace {

/// Long enough for the launcher to have noticed a death.
constexpr Duration launcher_delay = std::chrono::seconds(1);

recovery::FilePath rank_directory(const Config& config) {
  recovery::FilePath path =
      recovery::FilePath(config.recovery_directory) / fmt::format("rank-{}", config.rank);
  recovery::make_directory(path);
  return path;
}

std::unique_ptr<recovery::EventLogger> logger_for(const Config& config) {
  if (config.logger.empty()) {
    return std::make_unique<recovery::FileEventLogger>(rank_directory(config) / "events");
  }
  const std::string job = recovery::FilePath(config.recovery_directory).filename();
  return connect_to_logger(config.logger, config.logger_options,
                           fmt::format("{}-rank-{}", job, config.rank));
}

}  // namespace

RecoveryManager::RecoveryManager(NodeCore& node, const Config& config)
    : node_(node),
      config_(config),
      control_page_(recovery::JobControlPage::open(config.recovery_directory)),
      logger_(logger_for(config)),
      incarnation_(rank_directory(config), {config.rank, config.size}, *logger_, control_page_) {
  config_.rejoin_state = &rejoin_state_;
  rejoin_state_.is_cancelled = [this] { return is_superseded(); };
  rejoin_state_.payload = incarnation_.detach();
}

bool RecoveryManager::is_superseded() const noexcept {
  const recovery::JobControlPage::State state = control_page_.state();
  return state.is_final != 0 || state.generation != rejoin_state_.generation;
}

bool RecoveryManager::await_superseded() const noexcept {
  for (const Time end = Clock::now() + launcher_delay; Clock::now() < end;) {
    const std::uint32_t ticket = control_page_.doorbell().arm();
    if (is_superseded()) return true;
    control_page_.doorbell().sleep(ticket, launcher_delay);
  }
  return is_superseded();
}

// A rank that dies during a join can cause any error, so this first waits to see whether the
// launcher announces a restart. If no rank has died, the handshakes may only need more time.
Runtime RecoveryManager::join() {
  std::optional<std::uint32_t> restarts;
  for (Time deadline;;) {
    if (std::exchange(restarts, control_page_.restarts()) != control_page_.restarts()) {
      deadline = Clock::now() + config_.join_timeout;
      rejoin_state_.handshake_timeout = std::chrono::seconds(2);
    }
    const recovery::JobControlPage::State state = control_page_.state();
    if (state.is_final != 0) {
      control_page_.check_shared();
      throw Error(Errc::peer_lost, "a rank has left the job for good, so no other can recover");
    }
    rejoin_state_.generation = state.generation;
    try {
      return Runtime(config_);
    } catch (const Error& failure) {
      const bool is_transient = await_superseded() || collective::is_loss(cause_of(failure));
      if (!is_transient || (Clock::now() >= deadline && restarts == control_page_.restarts()))
        throw;
      control_page_.advance_generation(state.generation);
      rejoin_state_.handshake_timeout *= 2;
    }
  }
}

recovery::LoggedGroup& RecoveryManager::attach() {
  try {
    incarnation_.attach(node_.runtime.endpoint().groups, node_.runtime.endpoint().peers,
                        rejoin_state_.peer_payloads);
  } catch (const Error& failure) {
    incarnation_.fail(failure);
  }
  return incarnation_.world();
}

// If the join fails the executor still needs an engine, so it gets an isolated runtime.
void RecoveryManager::rejoin() noexcept {
  const base::ReserveScope scope(base::UseReserve::always);
  node_.executor.interrupt_watcher();
  std::destroy_at(&node_.runtime);
  try {
    base::call_system([&] {
      rejoin_state_.payload = incarnation_.detach();
      new (&node_.runtime) Runtime(join());
    });
  } catch (const Error& failure) {
    new (&node_.runtime) Runtime(Runtime::Isolated());
    rejoin_state_.peer_payloads.clear();
    attach();
    control_page_.make_final();
    return incarnation_.fail(failure);
  }
  attach();
}

void RecoveryManager::start() {
  thread_ = base::start_thread([&] { watch(); }, "oriel-recovery");
}

// If a connection has broken and the launcher announces no restart, both its ranks are alive. A new
// generation repairs that too.
void RecoveryManager::watch() {
  for (;;) {
    const bool had_lost_connection = incarnation_.has_lost_connection();
    if (!await_superseded()) {
      if (had_lost_connection)
        control_page_.advance_generation(static_cast<std::uint32_t>(rejoin_state_.generation));
    } else if (control_page_.state().is_final != 0) {
      return node_.executor.call([this] { make_final(); });
    } else {
      node_.executor.call([&] { rejoin(); });
    }
  }
}

void RecoveryManager::make_final() noexcept try {
  control_page_.check_shared();
  incarnation_.make_final();
} catch (const Error& failure) {
  incarnation_.fail(failure);
}

Errc RecoveryManager::leave(std::optional<Deadline> deadline) noexcept {
  Errc outcome = success;
  control_page_.mark_done(config_.rank);
  try {
    std::uint32_t left_generation = 0;
    const auto step = [&] {
      incarnation_.run_deferred();
      if (left_generation == 0) incarnation_.check_replay_complete();
      if (!incarnation_.has_unsent_control())
        node_.runtime.endpoint().groups.leave_job();  // again in each generation
      const recovery::JobControlPage::State state = control_page_.state();
      if (state.is_final != 0) {
        control_page_.check_shared();
        const bool is_needed =
            node_.runtime.endpoint().store.has_sends() && !control_page_.are_all_done();
        return is_needed ? Errc::would_block : success;
      }
      if (left_generation != state.generation && control_page_.leave(state.generation))
        left_generation = state.generation;
      return Errc::would_block;
    };
    if (deadline) outcome = node_.executor.run(*deadline, step);
    if (control_page_.have_all_left() && !control_page_.keeps_logs())
      node_.executor.call([this] { logger_->erase(); });
  } catch (const Error& failure) {
    if (!control_page_.have_all_left()) node_.executor.call([&] { incarnation_.fail(failure); });
    outcome = cause_of(failure);
  }
  control_page_.make_final();
  thread_.join();
  return outcome;
}

}  // namespace oriel::dataplane
