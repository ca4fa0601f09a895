#include "api/recovery/warden.hpp"

#include "api/recovery/remote_logger.hpp"
#include "base/call_system.hpp"
#include "base/thread.hpp"

namespace oriel::detail {
namespace {

using dataplane::Runtime;
using recovery::FilePath;

/// Long enough for the launcher to have noticed a death.
constexpr Duration launchers_delay = std::chrono::seconds(1);

FilePath own_directory(const dataplane::Config& config) {
  FilePath path = FilePath(config.recovery_directory) / fmt::format("rank-{}", config.rank);
  recovery::make_directory(path);
  return path;
}

std::unique_ptr<recovery::EventLogger> logger_for(const dataplane::Config& config) {
  if (config.logger.empty()) {
    return std::make_unique<recovery::FileEventLogger>(own_directory(config) / "events");
  }
  const std::string job = FilePath(config.recovery_directory).filename();
  return connect_to_logger(config.logger, config.logger_options,
                           fmt::format("{}-rank-{}", job, config.rank));
}

}  // namespace

std::unique_ptr<RecoveryManager> RecoveryManager::make(const dataplane::Config& config) {
  static std::atomic_flag has_been_made;
  if (config.recovery_directory.empty()) return nullptr;
  if (config.role != transport::Role::rank) {
    throw Error(Errc::not_recoverable,
                "under --recover a rank is no server or client, since the other side would see its "
                "replay as new requests");
  }
  if (has_been_made.test_and_set()) {
    throw Error(Errc::not_recoverable,
                "under --recover a rank joins its job once; use one Node for the whole run");
  }
  recovery::JobControlPage board = recovery::JobControlPage::open(config.recovery_directory);
  try {
    return std::make_unique<RecoveryManager>(
        config, recovery::JobControlPage::open(config.recovery_directory));
  } catch (const Error& error) {
    board.set_abort_reason(fmt::format("rank {}: {}", config.rank, error.what()));
    throw;
  }
}

RecoveryManager::RecoveryManager(const dataplane::Config& config, recovery::JobControlPage board)
    : config_(config),
      control_page_(std::move(board)),
      logger_(logger_for(config)),
      session_(own_directory(config), {config.rank, config.size}, *logger_, control_page_) {
  config_.rejoin_state = &rejoin_state_;
  rejoin_state_.is_cancelled = [this] { return is_called_off(); };
  rejoin_state_.payload = session_.detach();
}

bool RecoveryManager::is_called_off() const noexcept {
  const recovery::JobControlPage::State state = control_page_.state();
  return state.is_final != 0 || state.meeting != rejoin_state_.generation;
}

bool RecoveryManager::await_calling_off() const noexcept {
  for (const Time end = Clock::now() + launchers_delay; Clock::now() < end;) {
    const std::uint32_t ticket = control_page_.bell().arm();
    if (is_called_off()) return true;
    control_page_.bell().sleep(ticket, launchers_delay);
  }
  return is_called_off();
}

// A rank that dies in the midst of a meeting can cause any error, so the launcher has the first
// word. If nobody has died, the handshakes may only need more time.
Runtime RecoveryManager::meet() {
  std::optional<std::uint32_t> restarts;
  for (Time deadline;;) {
    if (std::exchange(restarts, control_page_.restarts()) != control_page_.restarts()) {
      deadline = Clock::now() + config_.join_timeout;
      rejoin_state_.handshake_timeout = std::chrono::seconds(2);
    }
    const recovery::JobControlPage::State state = control_page_.state();
    if (state.is_final != 0) {
      throw Error(Errc::peer_lost, "a rank has left the job for good, so no other can recover");
    }
    rejoin_state_.generation = state.meeting;
    try {
      return Runtime(config_);
    } catch (const Error& error) {
      const bool may_pass =
          await_calling_off() || collective::is_loss(static_cast<Errc>(error.code().value()));
      if (!may_pass || (Clock::now() >= deadline && restarts == control_page_.restarts())) throw;
      control_page_.call_meeting_after(state.meeting);
      rejoin_state_.handshake_timeout *= 2;
    }
  }
}

recovery::LoggedGroup& RecoveryManager::attach(Runtime& runtime) {
  try {
    session_.attach(runtime.endpoint().groups, runtime.endpoint().peers,
                    rejoin_state_.peer_payloads);
  } catch (const Error& error) {
    session_.fail(error);
  }
  return session_.world();
}

// After a failure the executor still needs an engine, and gets that of a job of one.
void RecoveryManager::rejoin(Runtime& runtime) noexcept {
  const base::ReserveScope scope(base::UseReserve::always);
  std::destroy_at(&runtime);
  try {
    base::call_system([&] {
      rejoin_state_.payload = session_.detach();
      new (&runtime) Runtime(meet());
    });
  } catch (const Error& error) {
    new (&runtime) Runtime(Runtime::Isolated());
    rejoin_state_.peer_payloads.clear();
    attach(runtime);
    control_page_.make_final();
    return session_.fail(error);
  }
  attach(runtime);
}

void RecoveryManager::start(Runtime& runtime, dataplane::Executor& executor) {
  thread_ = base::start_thread([&] { watch(runtime, executor); }, "oriel-warden");
}

// A meeting also mends a connection that has broken although both its ranks live.
void RecoveryManager::watch(Runtime& runtime, dataplane::Executor& executor) {
  for (;;) {
    const bool had_lost_touch = session_.has_lost_touch();
    if (!await_calling_off()) {
      if (had_lost_touch)
        control_page_.call_meeting_after(static_cast<std::uint32_t>(rejoin_state_.generation));
    } else if (control_page_.state().is_final != 0) {
      return executor.call([this] { make_final(); });
    } else {
      executor.call([&] { rejoin(runtime); });
    }
  }
}

void RecoveryManager::make_final() noexcept try {
  session_.make_final();
} catch (const Error& error) {
  session_.fail(error);
}

Errc RecoveryManager::leave(Runtime& runtime, dataplane::Executor& executor,
                            std::optional<Deadline> deadline) noexcept {
  Errc outcome = success;
  control_page_.mark_done(config_.rank);
  try {
    std::uint32_t left_in = 0;
    const auto step = [&] {
      session_.attend();
      if (left_in == 0) session_.check_ended();
      if (!session_.owes_notices())
        runtime.endpoint().groups.leave_job();  // after each meeting too
      const recovery::JobControlPage::State state = control_page_.state();
      if (state.is_final != 0) {
        const bool is_needed =
            runtime.endpoint().store.has_sends() && !control_page_.are_all_done();
        return is_needed ? Errc::would_block : success;
      }
      if (left_in != state.meeting && control_page_.leave(state.meeting)) left_in = state.meeting;
      return Errc::would_block;
    };
    if (deadline) outcome = executor.run(*deadline, step);
    if (control_page_.have_all_left() && !control_page_.keeps_logs())
      executor.call([this] { logger_->erase(); });
  } catch (const Error& error) {
    if (!control_page_.have_all_left()) executor.call([&] { session_.fail(error); });
    outcome = static_cast<Errc>(error.code().value());
  }
  control_page_.make_final();
  thread_.join();
  return outcome;
}

}  // namespace oriel::detail
