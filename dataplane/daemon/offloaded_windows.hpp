// The windows that the dataplane serves for one program.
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

  /// False if the lodging is unsound, or one too many.
  [[nodiscard]] bool lodge(const transport::WindowOffload& lodging, std::string_view name);
  void withdraw(std::uint64_t key);
  void withdraw_all();

  enum class Served : std::uint8_t { no, yes, violation };
  /// `no` leaves the run for the program.
  Served serve(transport::Connection& from, const transport::RunHeader& run, Bytes records);
  void on_lost(Rank peer) { target_side_.on_lost(peer); }

  void describe(const telemetry::Report& report) const { target_side_.describe(report); }

 private:
  MutableBytes arena_;
  std::map<std::uint64_t, rma::TargetRegion> exposures_;
  rma::TargetSide target_side_;
  rma::MemoryQuota quota_;
};

}  // namespace oriel::dataplane
