// Where a rank can be reached, other than through shared memory.
#pragma once

#include <fmt/core.h>

#include <array>
#include <string>

#include "drivers/settings.hpp"
#include "transport/connection.hpp"

namespace oriel::dataplane {

/// The digest of a key, as handshakes carry it.
inline std::string job_of(Bytes secret) {
  return std::to_string(transport::Identity(secret, 0, 0, {}).job());
}

/// A field is empty if the rank does not have that kind of wire.
struct WireAddress {
  static WireAddress parse(std::string_view text) {
    const auto [rails, others] = drivers::split(text, ';');
    const auto [datagrams, second_rail] = drivers::split(rails, '+');
    const auto [rdma, rest] = drivers::split(others, ';');
    const auto [place, liveness] = drivers::split(rest, ';');
    const auto [responder, job] = drivers::split(liveness, ':');
    const auto [dataplane, port] = drivers::split(place, ':');
    return {std::string(datagrams),
            std::string(rdma),
            std::string(dataplane),
            std::string(port),
            std::string(second_rail),
            responder == "host"      ? transport::Responder::host
            : responder == "nothing" ? transport::Responder::nothing
                                     : transport::Responder::engine,
            std::string(job)};
  }
  [[nodiscard]] std::string to_string() const {
    constexpr std::array responders{"engine", "host", "nothing"};
    return fmt::format("{}+{};{};{}:{};{}:{}", datagrams, second_rail, rdma, dataplane, port,
                       responders.at(static_cast<std::size_t>(responder)), job);
  }

  /// A rank with another key never answers, so its silence must not be excused as computation.
  [[nodiscard]] transport::Responder responder_for(const WireAddress& own) const noexcept {
    return job == own.job ? responder : transport::Responder::engine;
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
  std::string dataplane{};    ///< The id of its dataplane process.
  std::string port{};         ///< Its UDP port there.
  std::string second_rail{};  ///< A second datagram address.
  transport::Responder responder = transport::Responder::engine;
  std::string job{};  ///< See `job_of`.
};

}  // namespace oriel::dataplane
