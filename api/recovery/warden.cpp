#include "api/recovery/warden.hpp"

#include "api/recovery/remote_logger.hpp"
#include "pools/call_system.hpp"
#include "pools/thread.hpp"

namespace oriel::detail {
namespace {

using dataplane::Member;
using recovery::FilePath;

/// Long enough for the launcher to have noticed a death.
constexpr Duration launchers_delay = std::chrono::seconds(1);

FilePath own_directory(const dataplane::Config& config) {
  FilePath path = FilePath(config.recovery_directory) / fmt::format("rank-{}", config.rank);
  recovery::make_directory(path);
  return path;
}

std::unique_ptr<recovery::Logger> logger_for(const dataplane::Config& config) {
  if (config.logger.empty()) {
    return std::make_unique<recovery::FileLogger>(own_directory(config) / "events");
  }
  const std::string job = FilePath(config.recovery_directory).filename();
  return connect_to_logger(config.logger, config.logger_options,
                           fmt::format("{}-rank-{}", job, config.rank));
}

}  // namespace

std::unique_ptr<Warden> Warden::make(const dataplane::Config& config) {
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
  recovery::Board board = recovery::Board::open(config.recovery_directory);
  try {
    return std::make_unique<Warden>(config, recovery::Board::open(config.recovery_directory));
  } catch (const Error& error) {
    board.complain(fmt::format("rank {}: {}", config.rank, error.what()));
    throw;
  }
}

Warden::Warden(const dataplane::Config& config, recovery::Board board)
    : config_(config),
      board_(std::move(board)),
      logger_(logger_for(config)),
      session_(own_directory(config), {config.rank, config.size}, *logger_, board_) {
  config_.reunion = &reunion_;
  reunion_.is_called_off = [this] { return is_called_off(); };
  reunion_.greeting = session_.detach();
}

bool Warden::is_called_off() const noexcept {
  const recovery::Board::State state = board_.state();
  return state.is_final != 0 || state.meeting != reunion_.meeting;
}

bool Warden::await_calling_off() const noexcept {
  for (const Time end = Clock::now() + launchers_delay; Clock::now() < end;) {
    const std::uint32_t ticket = board_.bell().arm();
    if (is_called_off()) return true;
    board_.bell().sleep(ticket, launchers_delay);
  }
  return is_called_off();
}

// A rank that dies in the midst of a meeting can cause any error, so the launcher has the first
// word. If nobody has died, the handshakes may only need more time.
Member Warden::meet() {
  std::optional<std::uint32_t> restarts;
  for (Time deadline;;) {
    if (std::exchange(restarts, board_.restarts()) != board_.restarts()) {
      deadline = Clock::now() + config_.join_timeout;
      reunion_.patience = std::chrono::seconds(2);
    }
    const recovery::Board::State state = board_.state();
    if (state.is_final != 0) {
      throw Error(Errc::peer_lost, "a rank has left the job for good, so no other can recover");
    }
    reunion_.meeting = state.meeting;
    try {
      return Member(config_);
    } catch (const Error& error) {
      const bool may_pass =
          await_calling_off() || collective::is_loss(static_cast<Errc>(error.code().value()));
      if (!may_pass || (Clock::now() >= deadline && restarts == board_.restarts())) throw;
      board_.call_meeting_after(state.meeting);
      reunion_.patience *= 2;
    }
  }
}

recovery::Circle& Warden::attach(Member& member) {
  try {
    session_.attach(member.endpoint().groups, member.endpoint().peers, reunion_.greetings);
  } catch (const Error& error) {
    session_.fail(error);
  }
  return session_.world();
}

// After a failure the seat still needs an engine, and gets that of a job of one.
void Warden::rejoin(Member& member) noexcept {
  const pools::ReserveScope scope(pools::UseReserve::always);
  std::destroy_at(&member);
  try {
    pools::call_system([&] {
      reunion_.greeting = session_.detach();
      new (&member) Member(meet());
    });
  } catch (const Error& error) {
    new (&member) Member(Member::Alone());
    reunion_.greetings.clear();
    attach(member);
    board_.make_final();
    return session_.fail(error);
  }
  attach(member);
}

void Warden::start(Member& member, dataplane::Seat& seat) {
  thread_ = pools::start_thread([&] { watch(member, seat); }, "oriel-warden");
}

// A meeting also mends a connection that has broken although both its ranks live.
void Warden::watch(Member& member, dataplane::Seat& seat) {
  for (;;) {
    const bool had_lost_touch = session_.has_lost_touch();
    if (!await_calling_off()) {
      if (had_lost_touch) board_.call_meeting_after(static_cast<std::uint32_t>(reunion_.meeting));
    } else if (board_.state().is_final != 0) {
      return seat.call([this] { make_final(); });
    } else {
      seat.call([&] { rejoin(member); });
    }
  }
}

void Warden::make_final() noexcept try { session_.make_final(); } catch (const Error& error) {
  session_.fail(error);
}

Errc Warden::leave(Member& member, dataplane::Seat& seat,
                   std::optional<Deadline> deadline) noexcept {
  Errc outcome = success;
  board_.mark_done(config_.rank);
  try {
    std::uint32_t left_in = 0;
    const auto step = [&] {
      session_.attend();
      if (left_in == 0) session_.check_ended();
      if (!session_.owes_notices()) member.endpoint().groups.leave_job();  // after each meeting too
      const recovery::Board::State state = board_.state();
      if (state.is_final != 0) {
        const bool is_needed = member.endpoint().store.has_sends() && !board_.are_all_done();
        return is_needed ? Errc::would_block : success;
      }
      if (left_in != state.meeting && board_.leave(state.meeting)) left_in = state.meeting;
      return Errc::would_block;
    };
    if (deadline) outcome = seat.run(*deadline, step);
    if (board_.have_all_left() && !board_.keeps_logs()) seat.call([this] { logger_->erase(); });
  } catch (const Error& error) {
    if (!board_.have_all_left()) seat.call([&] { session_.fail(error); });
    outcome = static_cast<Errc>(error.code().value());
  }
  board_.make_final();
  thread_.join();
  return outcome;
}

}  // namespace oriel::detail
