// Memory that the program has made known to its network device.
#pragma once

#include <memory>
#include <oriel/error.hpp>
#include <oriel/types.hpp>
#include <utility>

namespace oriel {

/// Keeps memory pinned for a node's device, and does not own it; see `Node::register_memory`.
/// Destroy it before the memory and the node, and once no operation borrows that memory. No call
/// waits for another rank or fails.
class ORIEL_API Registration {
 public:
  /// Pins nothing, like one that has been moved from.
  Registration() noexcept = default;
  Registration(Registration&& other) noexcept
      : node_(std::exchange(other.node_, nullptr)), pin_(std::move(other.pin_)) {}
  /// Assignment and destruction give up the pin that this held.
  Registration& operator=(Registration other) noexcept {
    std::swap(node_, other.node_);
    std::swap(pin_, other.pin_);
    return *this;
  }
  ~Registration();

 private:
  friend class Node;

  detail::NodeState* node_ = nullptr;
  std::shared_ptr<void> pin_;
};

}  // namespace oriel
