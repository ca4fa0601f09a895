// The windows that the dataplane serves on behalf of one client.
#pragma once

#include <map>

#include "rma/setup/name_service.hpp"
#include "rma/target/memory_quota.hpp"
#include "transport/relay/relay_format.hpp"

namespace oriel::dataplane {

class OffloadedWindows {
 public:
  OffloadedWindows(transport::Peers& peers, MutableBytes arena)
      : arena_(arena), target_side_(peers), quota_(peers, target_side_) {}

  /// Adds a window, or changes its credit. False if the request is invalid, or there are too many.
  [[nodiscard]] bool add(const transport::WindowOffload& offload, std::string_view name);
  void withdraw(std::uint64_t key);
  void withdraw_all();

  enum class Served : std::uint8_t { no, yes, violation };
  /// `no` means that the run is not for one of these windows, and goes to the client.
  Served serve(transport::Connection& from, const transport::RunHeader& run, Bytes records);
  void on_lost(Rank peer) { target_side_.on_lost(peer); }

  void describe(const telemetry::Report& report) const { target_side_.describe(report); }

 private:
  MutableBytes arena_;
  std::map<std::uint64_t, rma::TargetRegion> regions_;
  rma::TargetSide target_side_;
  rma::MemoryQuota quota_;
};

}  // namespace oriel::dataplane
