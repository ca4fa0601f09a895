// What one matching context knows about one peer that sends to it.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>

#include "match/queues.hpp"
#include "match/records.hpp"
#include "match/scan_state.hpp"
#include "transport/connection.hpp"

namespace oriel::match {

struct SourceState {
  SourceState(transport::Connection& connection, std::uint32_t context, Rank group_rank) noexcept
      : control(connection, transport::Service::message_control, context), rank(group_rank) {}

  /// Why no more messages can come, or `success`.
  [[nodiscard]] Errc error() const noexcept {
    return gone != success ? gone : control.connection().error();
  }

  void tell(ControlRecord kind, bool detail = false, std::size_t amount = 0, std::uint32_t id = 0) {
    if (gone == success) control.post(kind, detail ? 1 : 0, Control{amount, id});
  }

  /// Whether the peer has no credit, and none is on its way.
  [[nodiscard]] bool is_starved() const noexcept { return owed >= initial_credit; }

  // For `PerPeer`.
  struct SavedState {
    Label label;
    transport::Sequence next;
    std::uint32_t owed, incarnation;
    Errc gone;
    bool has_left;
  };
  [[nodiscard]] std::uint32_t activity() const noexcept { return out_of_order.next(); }
  [[nodiscard]] bool is_idle() const noexcept {
    return live_messages == 0 && posted.empty() && out_of_order.empty() && eager && !is_starved() &&
           !scanning && !starved_hook.is_linked() && !stalled_hook.is_linked();
  }
  [[nodiscard]] SavedState save() const noexcept {
    return {label,   out_of_order.next(), static_cast<std::uint32_t>(owed), incarnation, gone,
            has_left};
  }
  void resume(const SavedState& memo) noexcept {
    out_of_order.start_at(memo.next);
    label = memo.label;
    owed = memo.owed;
    incarnation = memo.incarnation;
    gone = memo.gone;
    has_left = memo.has_left;
  }

  transport::Channel control;
  Rank rank;
  Errc gone = success;            ///< Set once the peer has left the context for good.
  bool has_left = false;          ///< It starts no more sends here, but may have a backlog.
  std::uint32_t incarnation = 0;  ///< How many incarnations of the peer have been lost.
  Label label = no_label;         ///< The latest.
  Position front;                 ///< Every message before it has left the peer's backlog.

  PostedQueue posted;
  UnexpectedFromOne unexpected;
  OutOfOrderQueue out_of_order;
  InboundMessage* assembling = nullptr;  ///< An eager message with more pieces to come.
  /// By id, from a message's announcement until the last of its payload.
  boost::unordered_flat_map<std::uint32_t, InboundMessage*> rendezvous;

  // Kept by `MessageStore`.
  std::size_t live_messages = 0;
  std::size_t owed = 0;  ///< Spent by the peer and not yet returned.
  std::size_t held = 0;  ///< The cost of its messages that wait here.
  bool eager = true;
  base::ListHook starved_hook;
  base::ListHook restricted_hook;  ///< While it is not `eager`.

  // Scans, kept by `BacklogScanner`.
  base::ListHook stalled_hook;
  std::unique_ptr<ScanState> scan;  ///< While the peer is known to have a backlog.
  bool scanning = false;
};

}  // namespace oriel::match
