// How a server's ranks are given to clients that come and go.
#pragma once

#include <optional>
#include <vector>

#include "drivers/driver.hpp"
#include "transport/connection.hpp"

namespace oriel::transport {

class DatagramConnection;
class Peers;

/// Why a departed client's rank should not be given again yet, from the least reason up.
enum class RankHold : std::uint8_t {
  none,
  partly_answered,  ///< The server has had more messages from that client than it has sent to it.
  unanswered,       ///< Its last message seems to need a reply, or has yet to be received.
};

/// Each stay has a nonce of its own on the server's side, and so tokens of its own: no frame of an
/// earlier client passes for a later one's, even if it is played again.
class Admission {
 public:
  Admission(Peers& peers, const EndpointParams& params, drivers::Driver& driver);

  /// Of the connection to `rank`, which is not the server's own.
  [[nodiscard]] const EndpointParams& params_for(Rank rank) const noexcept {
    return slots_[rank].params;
  }

  /// Returns whether the hello proves that its sender knows the key.
  bool on_hello(const Hello& hello, const pools::Fragment& frame);
  void on_tick(Time now);
  void hold(Rank rank, RankHold reason) noexcept { slots_[rank].hold = reason; }

 private:
  struct ClientSlot {
    EndpointParams params;
    Nonce client{};
    std::optional<drivers::Route> route{};
    Time reserved_until{};
    std::uint64_t freed = 0;  // in which turn; 0 if it has never been given
    RankHold hold = RankHold::none;
  };

  [[nodiscard]] DatagramConnection& connection_to(Rank rank) const;
  /// Frees the slot if its client has left, or has not finished the handshake in time.
  bool is_free(Rank rank);
  std::optional<Rank> choose_rank();
  void report_other_version(const Hello& hello) noexcept;
  void refuse(const Hello& hello, const pools::Fragment& frame, Errc cause);

  Peers& peers_;
  drivers::Driver& driver_;
  std::vector<ClientSlot> slots_;  // by rank
  std::uint64_t frees_ = 0;
  bool has_met_other_version_ = false;
  Time next_greeting_;
  Time next_sweep_;
};

}  // namespace oriel::transport
