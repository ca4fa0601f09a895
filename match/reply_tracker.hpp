// Keeps a server's late reply from reaching a later client that has been given the same rank.
#pragma once

#include <cstdint>
#include <oriel/types.hpp>
#include <vector>

#include "transport/peers.hpp"

namespace oriel::match {

/// One of the clients that have had a server's rank.
struct ClientId {
  /// As in `Status::client`. It is not 0, since that rank is the server's.
  [[nodiscard]] std::uint64_t number() const noexcept {
    return std::uint64_t{incarnation} << 32 | static_cast<std::uint32_t>(rank);
  }
  static ClientId from_number(std::uint64_t number) noexcept {
    return {static_cast<Rank>(number), static_cast<std::uint32_t>(number >> 32)};
  }

  Rank rank;
  std::uint32_t incarnation;  ///< See `SourceState`.
};

/// A reply names its client, so `has_left` decides it exactly.
///
/// A send names only a rank, and is for the client whose message was last received from that rank.
/// That is ambiguous in one case: the server has received from the rank's new client, and still
/// owes the old one an answer. There are two defences.
///
/// 1. Admission holds back the rank of a client that has left with a request unanswered.
/// 2. If it must give that rank out all the same, a send that is evidently the late reply fails.
///
/// Oriel cannot know which messages need a reply, so both go by what the server has answered.
class ReplyTracker {
 public:
  explicit ReplyTracker(transport::Peers& peers) : peers_(peers), accounts_(peers.size()) {}

  /// The program has received a message from that `incarnation` of `rank`. See `SourceState`.
  void on_received(Rank rank, std::uint32_t incarnation, Tag tag) noexcept;
  /// `incarnation` is that of the rank's next client. With `has_stale_messages`, the program has
  /// yet to receive some of the lost client's.
  void on_lost(Rank rank, std::uint32_t incarnation, bool has_stale_messages) noexcept;

  [[nodiscard]] bool has_left(ClientId client) const noexcept {
    return client.incarnation != accounts_[client.rank].incarnation;
  }
  /// Whether it sent the message that the program has last received from its rank.
  [[nodiscard]] bool is_latest(ClientId client) const noexcept {
    return client.incarnation == accounts_[client.rank].client;
  }
  /// The program has made a reply, whether it was refused or not.
  void on_replied(ClientId client) noexcept;

  /// Whether a send to `rank` is for the client that has it now.
  [[nodiscard]] bool may_send(Rank rank) const noexcept;
  /// The program has made a send, whether it was refused or not.
  void on_sent(Rank rank) noexcept;

 private:
  /// Consecutive messages from one rank, with one tag, that no send to that rank has followed.
  struct Unanswered {
    std::uint64_t count = 0;
    Tag tag = 0;
    std::uint64_t latest = 0;  // the last one's number, among all that the server has received
  };

  struct Account {
    [[nodiscard]] bool has_client_left() const noexcept { return client != incarnation; }

    std::uint32_t incarnation = 0;  // the rank's present one
    // About the incarnation that the program has last received from.
    std::uint32_t client = ~0U;
    std::uint64_t received = 0;
    std::uint64_t sent = 0;
    Unanswered unanswered{};
    Tag answered_tag = any_tag;
    Unanswered inherited{};  // from the clients before it
  };

  [[nodiscard]] bool is_late_reply(const Account& account) const noexcept;
  [[nodiscard]] bool has_said_goodbye(Rank rank) const noexcept;
  void note_answered(Rank rank) noexcept;
  void update_hold(Rank rank) noexcept;

  transport::Peers& peers_;
  std::vector<Account> accounts_;  // by rank
  std::uint64_t received_ = 0;
  std::uint64_t latest_answered_ = 0;  // a number, as in `Unanswered`
  // The latest client that has left with its last message unanswered, and that message's tag.
  Rank last_leaver_ = any_source;
  Tag last_leavers_tag_ = any_tag;
};

}  // namespace oriel::match
