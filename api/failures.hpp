// Failures that no call can throw, as in a destructor, and whether the program knows of them
// anyway.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <oriel/node.hpp>

#include "transport/peers.hpp"

namespace oriel::detail {

/// The lasting failures that calls have reported. A program that has handled a peer's loss, or
/// ranks that are out of step, must not be ended when a destructor meets the same. It needs the
/// engine.
class Reported {
 public:
  /// A call is giving the program `cause`. `culprit` is the job's rank that it names, if that may
  /// be one whose connection has not ended here yet.
  void note(Errc cause, const transport::Peers& peers, Rank culprit = any_source);

  /// Whether a failure of this cause would tell the program nothing new.
  [[nodiscard]] bool covers(Errc cause, const transport::Peers& peers) const;
  [[nodiscard]] bool covers_loss_of(Rank peer) const { return lost_peers_.contains(peer); }
  [[nodiscard]] bool is_out_of_step() const noexcept {
    return causes_.contains(Errc::group_broken);
  }

 private:
  boost::unordered_flat_set<Rank> lost_peers_;
  boost::unordered_flat_set<Errc> causes_;
};

/// `Options::failure_handler`, or what stands in for it.
class FailureHandler {
 public:
  FailureHandler(std::function<void(const Error&)> handler, transport::Role role) noexcept
      : handler_(std::move(handler)), role_(role) {}

  /// Not under the engine, since the program's handler may call the node.
  void operator()(const Error& failure) const noexcept;

 private:
  std::function<void(const Error&)> handler_;
  transport::Role role_;
};

}  // namespace oriel::detail
