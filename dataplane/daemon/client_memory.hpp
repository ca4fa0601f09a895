// A segment that the dataplane shares with a client.
#pragma once

#include <optional>

#include "pools/fault_guard.hpp"
#include "pools/mapping.hpp"

namespace oriel::dataplane {

/// A client can name pages that it never committed, or free them at any time. At the commit limit
/// of strict overcommit, touching one raises SIGBUS. A spare page then stands in for it, until the
/// client is dropped at the end of that poll.
class ClientMemory {
 public:
  /// `mapping` is of `segment`, from its start. Throws `out_of_memory`.
  ClientMemory(base::Descriptor segment, pools::Mapping mapping);
  /// Borrows memory that no other process shares, and so cannot fault.
  explicit ClientMemory(MutableBytes bytes) noexcept : bytes_(bytes) {}

  [[nodiscard]] const base::Descriptor& segment() const noexcept { return segment_; }
  [[nodiscard]] MutableBytes bytes() const noexcept { return bytes_; }
  [[nodiscard]] bool has_faulted() const noexcept { return guard_ && guard_->has_faulted(); }

 private:
  bool stand_in_for(MutableBytes page) noexcept;

  base::Descriptor segment_;
  pools::Mapping mapping_;
  MutableBytes bytes_ = mapping_.bytes();
  pools::Mapping spare_;  // committed, and this client's alone
  std::size_t stand_ins_ = 0;
  std::optional<pools::FaultGuard> guard_;
};

}  // namespace oriel::dataplane
