// Where a rank can be reached, other than through shared memory.
#pragma once

#include <fmt/core.h>

#include <string>

#include "drivers/settings.hpp"

namespace oriel::dataplane {

/// The fields of the ways that a rank lacks are empty.
struct WireAddress {
  static WireAddress parse(std::string_view text) {
    const auto [rails, others] = drivers::split(text, ';');
    const auto [datagrams, second_rail] = drivers::split(rails, '+');
    const auto [rdma, place] = drivers::split(others, ';');
    const auto [dataplane, port] = drivers::split(place, ':');
    return {std::string(datagrams), std::string(rdma), std::string(dataplane), std::string(port),
            std::string(second_rail)};
  }
  [[nodiscard]] std::string spell() const {
    return fmt::format("{}+{};{};{}:{}", datagrams, second_rail, rdma, dataplane, port);
  }

  [[nodiscard]] bool shares_dataplane(const WireAddress& other) const noexcept {
    return !dataplane.empty() && dataplane == other.dataplane;
  }
  [[nodiscard]] bool reaches(const WireAddress& other) const noexcept {
    return shares_dataplane(other) || (!datagrams.empty() && !other.datagrams.empty()) ||
           (!rdma.empty() && !other.rdma.empty());
  }

  std::string datagrams{};
  std::string rdma{};
  std::string dataplane{};    ///< Tells its dataplane process from any other.
  std::string port{};         ///< Its UDP port there.
  std::string second_rail{};  ///< Beside `datagrams`.
};

}  // namespace oriel::dataplane
