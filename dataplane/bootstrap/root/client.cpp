// The side of every rank but 0.
#include <sys/socket.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <thread>

#include "dataplane/bootstrap/option.hpp"
#include "dataplane/bootstrap/root/exchange.hpp"
#include "dataplane/bootstrap/root/signed_stream.hpp"
#include "drivers/fork.hpp"
#include "transport/auth/shared_key.hpp"

namespace oriel::dataplane::root {
namespace {

/// How long past its own deadline a rank waits for rank 0 to say who is missing.
constexpr Duration time_for_verdict = std::chrono::seconds(2);

/// Looks the root up until its name exists, which a container's does only once it has started.
std::vector<drivers::inet::SocketAddress> await_addresses(const std::string& address,
                                                          Time deadline) {
  constexpr Duration pause = std::chrono::milliseconds(250);
  const drivers::inet::HostAndPort place = parse_address(address);
  for (;; std::this_thread::sleep_for(pause)) {
    try {
      return drivers::inet::resolve("ORIEL_ROOT", place);
    } catch (const Error&) {
      if (Clock::now() + pause >= deadline) throw;
    }
  }
}

class Client final : public Exchange {
 public:
  Client(const Membership& membership, Time deadline)
      : address_(membership.address),
        key_(membership.secret, transport::SharedKey::Domain::bootstrap) {
    find_root(membership, deadline);
    await_reply(deadline);
  }

  std::vector<std::string> allgather(const std::string& line, Time deadline) override {
    stream_->send(line, deadline);
    return await_reply(deadline);
  }

 private:
  using Outcome = SignedStream::Outcome;
  using SocketAddress = drivers::inet::SocketAddress;

  // Rank 0 may not have started yet, and may listen on only one of its name's addresses. An address
  // that stays silent must not use up the time of the next, so each attempt has a limit.
  void find_root(const Membership& membership, Time deadline) {
    using namespace std::chrono_literals;
    Duration limit = 1s;
    std::vector<std::string> failures;
    for (Duration pause = 1ms; failures.empty() || Clock::now() < deadline;
         pause = std::min<Duration>(2 * pause, 200ms)) {
      failures.clear();
      for (const SocketAddress& address : await_addresses(address_, deadline)) {
        const Time until = Clock::now() + limit;
        std::string failure = open_stream(address, until);
        if (failure.empty()) failure = introduce(membership, until, deadline);
        if (failure.empty()) return;
        failures.push_back(fmt::format("{} ({})", address.to_string(), failure));
        if (Clock::now() >= until) limit = std::min<Duration>(2 * limit, 4s);
      }
      std::this_thread::sleep_for(pause);
    }
    throw Error(Errc::peer_unreachable,
                fmt::format("rank 0 did not answer at ORIEL_ROOT={} in time; tried {}. Check that "
                            "it runs and still waits for rank {}, or raise ORIEL_JOIN_TIMEOUT_MS",
                            address_, fmt::join(failures, ", "), membership.rank));
  }

  // These two give the reason why the root is not at this address, or else an empty text.

  std::string open_stream(const SocketAddress& address, Time until) {
    base::Descriptor socket = drivers::close_on_fork(
        [&] { return ::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
    // On rank 0's host, the kernel may give this socket the very port that rank 0 is yet to bind.
    constexpr int on = 1;
    if (socket) ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    int error = socket && ::connect(socket.get(), address.get(), address.size()) == 0 ? 0 : errno;
    if (error == EINPROGRESS) {
      if (!await_writable(socket, until)) return "no answer";
      socklen_t size = sizeof error;
      ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    }
    if (error != 0) return std::generic_category().message(error);
    stream_.emplace(std::move(socket), key_);
    return {};
  }

  std::string introduce(const Membership& membership, Time until, Time deadline) {
    constexpr std::size_t longest_error = 4096;
    Outcome outcome = stream_->await_greeting(until);
    std::string reply;
    if (outcome == Outcome::arrived) {
      const auto patience = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      stream_->send(fmt::format("{} {} {}", membership.rank, membership.size,
                                std::max<std::int64_t>(patience.count(), 0)),
                    until);
      outcome = stream_->await(reply, longest_error, deadline + time_for_verdict);
    }
    if (outcome == Outcome::wrong_key) {
      throw Error(Errc::wrong_key,
                  fmt::format("rank 0 at ORIEL_ROOT={} has another key; give all ranks the same "
                              "ORIEL_KEY_FILE, and each job a port of its own",
                              address_));
    }
    if (outcome == Outcome::arrived) {
      parse_reply(reply);  // throws if rank 0 has refused this rank
      return {};
    }
    stream_.reset();
    return fmt::format("what listens there {}", describe(outcome));
  }

  std::vector<std::string> await_reply(Time deadline) {
    std::string reply;
    const Outcome outcome = stream_->await(reply, std::numeric_limits<std::uint32_t>::max(),
                                           deadline + time_for_verdict);
    if (outcome == Outcome::arrived) return parse_reply(reply);
    throw Error(Errc::peer_unreachable,
                fmt::format("rank 0 at ORIEL_ROOT={} {} before the job had formed", address_,
                            describe(outcome)));
  }

  std::string address_;
  transport::SharedKey key_;
  std::optional<SignedStream> stream_;
};

}  // namespace

std::unique_ptr<Exchange> connect(const Membership& membership, Time deadline) {
  return std::make_unique<Client>(membership, deadline);
}

}  // namespace oriel::dataplane::root
