// The windows that the dataplane serves for one program.
#pragma once

#include <map>

#include "rma/budget.hpp"
#include "rma/catalogue.hpp"
#include "transport/relay_format.hpp"

namespace oriel::dataplane {

class Lodgings {
 public:
  Lodgings(transport::Peers& peers, MutableBytes arena)
      : arena_(arena), host_(peers), budget_(peers, host_) {}

  /// False if the lodging is unsound, or one too many.
  [[nodiscard]] bool lodge(const transport::Lodging& lodging, std::string_view name);
  void withdraw(std::uint64_t key);
  void withdraw_all();

  enum class Served : std::uint8_t { no, yes, violation };
  /// `no` leaves the run for the program.
  Served serve(transport::Connection& from, const transport::RunHeader& run, Bytes records);
  void on_lost(Rank peer) { host_.on_lost(peer); }

  void describe(const pools::Report& report) const { host_.describe(report); }

 private:
  MutableBytes arena_;
  std::map<std::uint64_t, rma::Exposure> exposures_;
  rma::Host host_;
  rma::Budget budget_;
};

}  // namespace oriel::dataplane
