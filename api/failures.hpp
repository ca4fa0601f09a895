// Where a failure goes when no call can throw it, as in a destructor.
#pragma once

#include <functional>
#include <oriel/node.hpp>

#include "transport/peers.hpp"

namespace oriel::detail {

/// `Options::failure_handler`, or by default, printing the failure and exiting.
class FailureHandler {
 public:
  FailureHandler(std::function<void(const Error&)> handler, transport::Role role) noexcept
      : handler_(std::move(handler)), role_(role) {}

  /// Call it outside the engine, since the program's handler may call the node.
  void operator()(const Error& failure) const noexcept;

 private:
  std::function<void(const Error&)> handler_;
  transport::Role role_;
};

}  // namespace oriel::detail
