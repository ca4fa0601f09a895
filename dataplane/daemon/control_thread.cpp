#include "dataplane/daemon/control_thread.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "base/call_system.hpp"
#include "base/scope_exit.hpp"
#include "base/thread.hpp"
#include "pools/segment.hpp"

namespace oriel::dataplane {
namespace {

using namespace std::chrono_literals;

constexpr Duration time_to_apply = 5s;
constexpr Duration time_to_drain = 5s;

pools::Mapping map_arena(const ControlMessage& offer, std::size_t quota) {
  const auto size =
      drivers::parse_number<std::size_t>("the arena's size", offer.words[0], 0, quota);
  pools::Mapping arena = pools::Mapping::shared(offer.enclosed, size);
  if (arena.bytes().size() == size) return arena;
  throw Error(Errc::invalid_argument,
              "the arena is not a memfd of its stated size, sealed against shrinking");
}

}  // namespace

ControlThread::ControlThread(DaemonContext& house, Core& core, base::Descriptor socket,
                             std::uint64_t number)
    : house_(house),
      core_(core),
      socket_(std::move(socket)),
      number_(number),
      process_(drivers::peer_process(socket_)),
      exit_(static_cast<int>(::syscall(SYS_pidfd_open, process_, 0))),
      thread_(base::start_thread([this] { attend(); })) {}

// One that hangs up before it has attached has done nothing wrong.
void ControlThread::attend() noexcept {
  const base::ReserveScope scope(base::UseReserve::always);  // for a refusal and its line of log
  ControlSocket program(socket_, "the program", Clock::now() + time_to_apply);
  try {
    base::call_system([&] { admit(program); });
  } catch (const Error& error) {
    if (!house_.is_stopping) program.refuse(error);
    if (error.code() != Errc::dataplane_lost) complain(error.what());
  } catch (const std::exception& error) {
    program.refuse({Errc::out_of_memory, error.what()});
    complain(error.what());
  }
  has_finished_ = true;
  ::shutdown(socket_.get(), SHUT_RDWR);
  ::eventfd_write(house_.finished.get(), 1);
}

void ControlThread::admit(ControlSocket& program) {
  Network& network = house_.network;
  AttachRequest application = AttachRequest::hear(program);
  Config& config = application.config;
  config.wire = network.name();
  ClientPort outlet(network, core_.index(), application,
                    drivers::peer_user(socket_) == ::geteuid());
  const auto shared = network.shared();
  program.say({"ok", network.name(), outlet.address().spell(), std::to_string(house_.arena_quota),
               !shared                       ? ""
               : shared->cross_memory_attach ? "cma=on"
                                             : "cma=off"});

  program.deadline = Clock::now() + 2 * config.join_timeout + time_to_apply;
  const pools::Mapping arena = map_arena(program.hear(1), house_.arena_quota);
  std::vector<WireAddress> ranks(config.role == transport::Role::rank ? config.size : 0);
  for (WireAddress& rank : ranks) rank = WireAddress::parse(program.hear(1).words[0]);
  outlet.reach(ranks);

  const base::Descriptor segment =
      pools::make_segment("oriel-line", sizeof(transport::RelaySegment));
  const pools::Mapping line = pools::Mapping::shared(segment, sizeof(transport::RelaySegment));
  if (line.bytes().empty()) {
    throw Error(Errc::out_of_memory, "cannot make rings; raise the dataplane's ulimit -n");
  }
  serve({application,
         outlet,
         socket_,
         *reinterpret_cast<transport::RelaySegment*>(line.bytes().data()),
         arena.bytes(),
         {{"client", std::to_string(number_)},
          {"client_pid", std::to_string(process_)},
          {"rank", std::to_string(config.rank)}}},
        segment, program);
}

void ControlThread::serve(ClientSession::Program program, const base::Descriptor& line,
                          const ControlSocket& conversation) {
  const base::Descriptor bell(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  ClientSession* desk = core_.call([&] { return &core_.add_desk(std::move(program), bell); });
  ++house_.undrained;
  const base::ScopeExit remove{[&] {
    see_out(*desk);
    core_.call([&] { core_.remove_desk(*desk, bell); });
  }};
  conversation.say({"ok"}, line);
  conversation.say({"ok"}, bell);
  while (!await_end(true, -1)) {
  }
}

bool ControlThread::await_end(bool or_dismissal, int milliseconds) const noexcept {
  std::array<pollfd, 2> watched{
      {{socket_.get(), static_cast<short>(or_dismissal ? POLLRDHUP : 0), 0},
       {exit_.get(), POLLIN, 0}}};
  return ::poll(watched.data(), watched.size(), milliseconds) > 0;
}

// When the dataplane stops, no desk closes before all have drained: they may be each other's peers.
void ControlThread::see_out(ClientSession& desk) {
  const base::ReserveScope scope(base::UseReserve::always);
  const auto wait_until = [&](auto condition, Duration longest = time_to_drain) {
    Time deadline = Clock::now() + longest;
    for (Duration pause = 50us; Clock::now() < deadline;
         pause = std::min<Duration>(2 * pause, 5ms)) {
      if (house_.is_stopping) deadline = std::min(deadline, Clock::now() + time_to_drain);
      const bool has_gone = !house_.is_stopping || await_end(false, 0);
      const bool holds = core_.call([&] {
        if (has_gone) desk.stop_writing();
        if (house_.is_stopping) desk.hide_losses();
        return condition();
      });
      if (holds) return;
      std::this_thread::sleep_for(pause);
    }
  };
  if (const char* complaint = core_.call([&] { return desk.complaint(); })) {
    complain(fmt::format("dropped, since {}", complaint));
  }
  core_.call([&] { desk.wind_down(); });
  wait_until([&] { return house_.is_stopping ? desk.is_drained() : desk.has_wound_down(); });
  core_.call([&] { desk.hide_losses(); });
  --house_.undrained;
  wait_until([&] { return !house_.is_stopping || (house_.undrained == 0 && desk.is_drained()); });
  core_.call([&] { desk.close(); });
  // What a departed program sent outlasts any outage that its peers would. A peer that is stopped
  // must not keep the desk for ever, though.
  wait_until([&] { return desk.is_closed(); },
             std::max(desk.liveness().idle_timeout(), transport::default_host_timeout));
  core_.call([&] { desk.cut_off(); });
}

// The words may quote the program's own.
void ControlThread::complain(std::string_view words) const {
  house_.log(fmt::format("client {} (process {}): {:?}", number_, process_, words));
}

}  // namespace oriel::dataplane
