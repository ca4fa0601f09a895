// Whom a server's send is for, given that its ranks pass from client to client.
#pragma once

#include <cstdint>
#include <vector>

#include "transport/peers.hpp"

namespace oriel::match {

/// A send names only a rank, and is for the client whose message was last received from that rank.
/// That leaves one doubt: the server has received from a rank's new client, and still owes its old
/// one a reply. The ledger guards against that twice.
///
/// It has admission hold the ranks of departed clients that are owed a reply, and give out others.
///
/// Many messages need no reply, so the held ranks cannot all stay held. If one is given again, a
/// send is taken for the late reply, and refused, when the server is evidently behind: it has
/// answered no message since the old client's, and the new client's has the same tag. A server that
/// sends straight after receiving seems to be keeping up, so it is refused only once.
class ReplyTracker {
 public:
  explicit ReplyTracker(transport::Peers& peers) : peers_(peers), accounts_(peers.size()) {}

  /// The program has a message from the client that had `rank` in that `incarnation`. See
  /// `SourceState::incarnation`.
  void on_received(Rank rank, std::uint32_t incarnation, Tag tag) noexcept;
  /// `incarnation` is that of the rank's next client. With `has_stale_messages`, messages wait to
  /// be received.
  void on_lost(Rank rank, std::uint32_t incarnation, bool has_stale_messages) noexcept;

  /// Whether a send to `rank` is for the client that has it now.
  [[nodiscard]] bool may_send(Rank rank) const noexcept;
  /// The program has made a send, whether it was refused or not.
  void on_sent(Rank rank) noexcept;

 private:
  /// Messages in a row, of one tag, that no send has followed.
  struct Unanswered {
    std::uint64_t count = 0;
    Tag tag = 0;
    std::uint64_t latest = 0;  // the last one's number, among all that the server has received
  };

  struct Account {
    std::uint32_t incarnation = 0;
    std::uint32_t heard_incarnation = ~0U;
    // Of the client that was heard last.
    std::uint64_t received = 0;
    std::uint64_t sent = 0;
    Unanswered unanswered;
    Tag answered_tag = any_tag;
    Unanswered inherited;  // from the clients before it
  };

  [[nodiscard]] bool is_late_reply(const Account& account) const noexcept {
    return account.inherited.count != 0 && account.inherited.latest > latest_answered_ &&
           account.inherited.tag == account.unanswered.tag;
  }
  void update_hold(Rank rank) noexcept;

  transport::Peers& peers_;
  std::vector<Account> accounts_;  // by rank
  std::uint64_t received_ = 0;
  std::uint64_t latest_answered_ = 0;
  Tag last_farewell_ = any_tag;  // the tag that the latest client to leave unanswered ended on
};

}  // namespace oriel::match
