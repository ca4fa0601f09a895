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

constexpr Duration attach_timeout = 5s;
constexpr Duration drain_timeout = 5s;

ClientMemory map_arena(ControlMessage message, std::size_t quota) {
  const auto size =
      drivers::parse_number<std::size_t>("the arena's size", message.fields[0], 0, quota);
  pools::Mapping arena = pools::Mapping::shared(message.descriptor, size);
  if (arena.bytes().size() == size) return {std::move(message.descriptor), std::move(arena)};
  throw Error(Errc::invalid_argument,
              "the arena is not a memfd of its stated size, sealed against shrinking");
}

ClientMemory make_rings() {
  base::Descriptor memfd = pools::make_segment("oriel-line", sizeof(transport::RelaySegment));
  pools::Mapping rings = pools::Mapping::shared(memfd, sizeof(transport::RelaySegment));
  if (!rings.bytes().empty()) return {std::move(memfd), std::move(rings)};
  throw Error(Errc::out_of_memory, "cannot make rings; raise the dataplane's ulimit -n");
}

std::vector<WireAddress> receive_ranks(const ControlSocket& control, const Config& config) {
  std::vector<WireAddress> ranks(config.role == transport::Role::rank ? config.size : 0);
  for (WireAddress& rank : ranks) rank = WireAddress::parse(control.receive(1).fields[0]);
  return ranks;
}

// Answers the requests that only a job between hosts makes, and returns the message after them.
// Before each message, the client waits for its job's other ranks.
ControlMessage serve_udp_requests(ControlSocket& control, ClientPort& port, const Config& config) {
  const auto receive = [&] {
    control.deadline = Clock::now() + 2 * config.join_timeout + attach_timeout;
    return control.receive(1);
  };
  ControlMessage message = receive();
  if (message.fields[0] == add_udp_request) {
    port.add_udp();
    control.send({"ok", port.address().to_string()});
    message = receive();
  }
  if (message.fields[0] != check_request) return message;
  port.check_addresses(receive_ranks(control, config), [&](const std::string& failure) {
    control.send({"ok", failure});
    receive();
  });
  return receive();
}

}  // namespace

ControlThread::ControlThread(DaemonContext& context, Core& core, base::Descriptor socket,
                             std::uint64_t number)
    : context_(context),
      core_(core),
      socket_(std::move(socket)),
      number_(number),
      process_(drivers::peer_process(socket_)),
      pidfd_(static_cast<int>(::syscall(SYS_pidfd_open, process_, 0))),
      thread_(base::start_thread([this] { run(); })) {}

// A client that disconnects before it has attached has done nothing wrong, and is not logged.
void ControlThread::run() noexcept {
  const base::ReserveScope scope(base::UseReserve::always);  // to reject and to log
  ControlSocket control(socket_, "the program", Clock::now() + attach_timeout);
  try {
    base::call_system([&] { attach(control); });
  } catch (const Error& error) {
    if (!context_.is_stopping) control.reject(error);
    if (error.code() != Errc::dataplane_lost) log_error(error.what());
  } catch (const std::exception& error) {
    control.reject({Errc::out_of_memory, error.what()});
    log_error(error.what());
  }
  has_finished_ = true;
  ::shutdown(socket_.get(), SHUT_RDWR);
  ::eventfd_write(context_.finished.get(), 1);
}

void ControlThread::attach(ControlSocket& control) {
  Network& network = context_.network;
  AttachRequest request = AttachRequest::receive(control);
  Config& config = request.config;
  config.wire = network.name();
  ClientPort port(network, core_.index(), request, drivers::peer_user(socket_) == ::geteuid());
  const auto shared = network.shared();
  control.send({"ok", network.name(), port.address().to_string(),
                std::to_string(context_.arena_quota), shared ? shared->cma() : ""});

  const ClientMemory arena =
      map_arena(serve_udp_requests(control, port, config), context_.arena_quota);
  port.resolve_paths(receive_ranks(control, config));

  const ClientMemory rings = make_rings();
  serve({request,
         port,
         socket_,
         rings,
         arena,
         {{"client", std::to_string(number_)},
          {"client_pid", std::to_string(process_)},
          {"rank", std::to_string(config.rank)}}},
        rings.segment(), control);
}

void ControlThread::serve(ClientSession::Client client, const base::Descriptor& memfd,
                          const ControlSocket& control) {
  const base::Descriptor wakeup(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  ClientSession* session =
      core_.call([&] { return &core_.add_session(std::move(client), wakeup); });
  ++context_.undrained;
  const base::ScopeExit remove{[&] {
    detach(*session);
    core_.call([&] { core_.remove_session(*session, wakeup); });
  }};
  control.send({"ok"}, memfd);
  control.send({"ok"}, wakeup);
  while (!await_end(true, -1)) {
  }
}

bool ControlThread::await_end(bool or_stop, int milliseconds) const noexcept {
  std::array<pollfd, 2> watched{
      {{socket_.get(), static_cast<short>(or_stop ? POLLRDHUP : 0), 0}, {pidfd_.get(), POLLIN, 0}}};
  return ::poll(watched.data(), watched.size(), milliseconds) > 0;
}

// When the dataplane stops, no session closes until all have drained, since they may be each
// other's peers.
void ControlThread::detach(ClientSession& session) {
  const base::ReserveScope scope(base::UseReserve::always);
  const auto wait_until = [&](auto condition, Duration longest = drain_timeout) {
    Time deadline = Clock::now() + longest;
    for (Duration pause = 50us; Clock::now() < deadline;
         pause = std::min<Duration>(2 * pause, 5ms)) {
      if (context_.is_stopping) deadline = std::min(deadline, Clock::now() + drain_timeout);
      const bool has_gone = !context_.is_stopping || await_end(false, 0);
      const bool holds = core_.call([&] {
        if (has_gone) session.stop_writing();
        if (context_.is_stopping) session.hide_losses();
        return condition();
      });
      if (holds) return;
      std::this_thread::sleep_for(pause);
    }
  };
  if (const char* drop_reason = core_.call([&] { return session.drop_reason(); })) {
    log_error(fmt::format("dropped, since {}", drop_reason));
  }
  core_.call([&] { session.quiesce(); });
  wait_until([&] { return context_.is_stopping ? session.is_drained() : session.is_quiesced(); });
  core_.call([&] { session.hide_losses(); });
  --context_.undrained;
  wait_until(
      [&] { return !context_.is_stopping || (context_.undrained == 0 && session.is_drained()); });
  core_.call([&] { session.close(); });
  // What the client sent must survive any outage that its peers would tolerate. The wait is
  // bounded, though, so that a stopped peer cannot keep the session for ever.
  wait_until([&] { return session.is_closed(); },
             std::max(session.liveness().idle_timeout(), transport::default_host_timeout));
  core_.call([&] { session.abort(); });
}

// The message is escaped, since it may quote the client's input.
void ControlThread::log_error(std::string_view message) const {
  context_.log(fmt::format("client {} (process {}): {:?}", number_, process_, message));
}

}  // namespace oriel::dataplane
