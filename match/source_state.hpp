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
    return closed_cause != success ? closed_cause : control.connection().error();
  }

  void send_control(ControlRecord kind, bool detail = false, std::size_t amount = 0,
                    std::uint32_t id = 0) {
    if (closed_cause == success) control.post(kind, detail ? 1 : 0, Control{amount, id});
  }

  /// An eager message with that much payload has begun to arrive.
  void count_eager(std::size_t size) noexcept {
    ++label;
    spent_credit += envelope_cost + size;
  }
  /// Whether the peer has spent all its credit, and no more is on its way to it.
  [[nodiscard]] bool is_out_of_credit() const noexcept { return spent_credit >= initial_credit; }

  // For `PerPeer`, which frees an idle peer's state.
  struct SavedState {
    Label label;
    transport::Sequence next;
    std::uint32_t spent_credit, incarnation;
    Errc closed_cause;
    bool has_left;
  };
  [[nodiscard]] std::uint32_t activity() const noexcept { return out_of_order.next(); }
  [[nodiscard]] bool is_idle() const noexcept {
    return live_messages == 0 && posted.empty() && out_of_order.empty() && eager &&
           !is_out_of_credit() && !scanning && !out_of_credit_hook.is_linked() &&
           !stalled_hook.is_linked();
  }
  [[nodiscard]] SavedState save() const noexcept {
    return {label,       out_of_order.next(), static_cast<std::uint32_t>(spent_credit),
            incarnation, closed_cause,        has_left};
  }
  void resume(const SavedState& saved) noexcept {
    out_of_order.start_at(saved.next);
    label = saved.label;
    spent_credit = saved.spent_credit;
    incarnation = saved.incarnation;
    closed_cause = saved.closed_cause;
    has_left = saved.has_left;
  }

  transport::Channel control;
  Rank rank;
  Errc closed_cause = success;    ///< Set once the peer can never send here again.
  bool has_left = false;          ///< It starts no more sends here, but may have a backlog.
  std::uint32_t incarnation = 0;  ///< How many processes with this rank have been lost.
  Label label = no_label;         ///< Of the peer's latest message.
  Position front;                 ///< Every message before it has left the peer's backlog.

  PostedQueue posted;
  UnexpectedFromOne unexpected;
  OutOfOrderQueue out_of_order;
  InboundMessage* assembling = nullptr;  ///< An eager message with more pieces to come.
  /// By id, from the `request_to_send` until the last byte of the payload.
  boost::unordered_flat_map<std::uint32_t, InboundMessage*> rendezvous;

  // Flow control, kept by `MessageStore`.
  std::size_t live_messages = 0;
  std::size_t spent_credit = 0;     ///< And not yet returned.
  std::size_t unexpected_cost = 0;  ///< Of its messages that wait here.
  bool eager = true;                ///< Whether the peer may send payloads unasked.
  base::ListHook out_of_credit_hook;
  base::ListHook rendezvous_only_hook;  ///< While it is not `eager`.

  // Scans, kept by `BacklogScanner`.
  base::ListHook stalled_hook;
  std::unique_ptr<ScanState> scan;  ///< While the peer is known to have a backlog.
  bool scanning = false;
};

}  // namespace oriel::match
