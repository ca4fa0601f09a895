// Rank 0's side.
#include <algorithm>
#include <map>
#include <optional>

#include "dataplane/bootstrap/option.hpp"
#include "dataplane/bootstrap/root/exchange.hpp"
#include "dataplane/bootstrap/root/listener.hpp"
#include "transport/auth/shared_key.hpp"

namespace oriel::dataplane::root {
namespace {

/// How long the root of a job that cannot form goes on telling the ranks that arrive why.
constexpr Duration time_to_refuse = std::chrono::seconds(2);
constexpr Duration time_to_send = std::chrono::seconds(5);

class Server final : public Exchange {
 public:
  Server(const Membership& membership, Time deadline)
      : address_(membership.address),
        size_(membership.size),
        key_(membership.secret, transport::SharedKey::Domain::bootstrap),
        deadline_(deadline) {
    // The port closes before any rank hears that the job has formed, so that a rank's next node
    // cannot be taken for a second claim to this one's rank.
    await_members(Listener(address_, key_));
    broadcast(format_reply());
  }

  std::vector<std::string> allgather(const std::string& line, Time deadline) override {
    std::vector<std::string> lines{line};
    for (auto& [rank, stream] : members_) lines.push_back(await_line(rank, stream, deadline));
    broadcast(format_reply(lines));
    return lines;
  }

 private:
  void await_members(Listener&& listener) {
    while (std::ssize(members_) < size_ - 1 && Clock::now() < deadline_) {
      await_activity(listener);
      for (Listener::Caller& caller : listener.poll()) admit(std::move(caller));
    }
    if (refusal_) throw Error(*refusal_);
    if (std::ssize(members_) < size_ - 1) fail(missing_ranks(listener.has_met_another_key()));
  }

  // A member sends nothing while it waits, so one that is readable has gone. Its rank is free
  // again, for the process that is started in its place.
  void await_activity(const Listener& listener) {
    std::vector<pollfd> watched = listener.descriptors();
    const std::size_t first_member = watched.size();
    for (const auto& [rank, stream] : members_) {
      watched.push_back({stream.socket().get(), POLLIN, 0});
    }
    ::poll(watched.data(), watched.size(), 50);
    auto member = members_.begin();
    for (const pollfd& entry : std::span(watched).subspan(first_member)) {
      member = entry.revents != 0 ? members_.erase(member) : std::next(member);
    }
  }

  void admit(Listener::Caller caller) {
    const auto [rank_text, rest] = drivers::split(caller.introduction, ' ');
    const auto [size_text, patience] = drivers::split(rest, ' ');
    const int size = drivers::parse_number("a rank's ORIEL_SIZE", size_text, 2, 1 << 30);
    const Rank rank = drivers::parse_number("a rank's ORIEL_RANK", rank_text, 1, size - 1);
    if (size != size_) {
      refuse(bad_option("rank {} has ORIEL_SIZE={}, but rank 0 has {}; give all ranks one size",
                        rank, size, size_));
    } else if (members_.contains(rank)) {
      refuse(bad_option("two processes have ORIEL_RANK={}; give each a rank of its own", rank));
    }
    caller.stream.send(refusal_ ? format_reply(*refusal_) : format_reply(), {});
    if (refusal_) return;
    members_.emplace(rank, std::move(caller.stream));
    const std::chrono::milliseconds left(
        drivers::parse_number("a rank's timeout", patience, 0, 1'000'000'000));
    deadline_ = std::min(deadline_, Clock::now() + left);
  }

  void refuse(const Error& error) {
    if (refusal_) return;
    refusal_ = error;
    broadcast(format_reply(error));
    members_.clear();
    deadline_ = std::min(deadline_, Clock::now() + time_to_refuse);
  }

  [[nodiscard]] Error missing_ranks(bool has_met_another_key) const {
    constexpr std::size_t most_named = 8;
    std::vector<Rank> named;
    for (Rank rank = 1; rank < size_ && named.size() < most_named; ++rank) {
      if (!members_.contains(rank)) named.push_back(rank);
    }
    const std::size_t others = size_ - 1 - members_.size() - named.size();
    return {Errc::peer_unreachable,
            fmt::format("rank{} {}{} did not join the job at ORIEL_ROOT={} in time; {}",
                        named.size() == 1 ? "" : "s", fmt::join(named, ", "),
                        others == 0 ? "" : fmt::format(" and {} more", others), address_,
                        has_met_another_key
                            ? "a process with another key tried to, so check ORIEL_KEY_FILE"
                            : "check that each runs and can connect there, or raise "
                              "ORIEL_JOIN_TIMEOUT_MS")};
  }

  std::string await_line(Rank rank, SignedStream& stream, Time deadline) {
    constexpr std::size_t longest_line = 16 << 20;
    std::string line;
    const SignedStream::Outcome outcome = stream.await(line, longest_line, deadline);
    if (outcome == SignedStream::Outcome::arrived) return line;
    fail({Errc::peer_unreachable,
          fmt::format("rank {} {} before the job had formed", rank, describe(outcome))});
  }

  void broadcast(const std::string& reply) {
    const Time deadline = std::max(deadline_, Clock::now() + time_to_send);
    for (auto& [rank, stream] : members_) stream.send(reply, deadline);
  }

  [[noreturn]] void fail(const Error& error) {
    broadcast(format_reply(error));
    throw Error(error);
  }

  std::string address_;
  int size_;
  transport::SharedKey key_;
  Time deadline_;  // for all to arrive: the earliest of any rank's
  std::map<Rank, SignedStream> members_;
  std::optional<Error> refusal_;
};

}  // namespace

std::unique_ptr<Exchange> listen(const Membership& membership, Time deadline) {
  return std::make_unique<Server>(membership, deadline);
}

}  // namespace oriel::dataplane::root
