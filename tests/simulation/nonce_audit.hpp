// Watches the packet numbers of all that a rank sends, before any fault can change them.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>

#include "drivers/driver.hpp"
#include "transport/wire_format.hpp"

namespace oriel::simulation {

/// The latest packet number under each token, for all the ranks that a network has ever had. A
/// token is derived with its keys, so a number that fails to rise is a nonce used twice.
using PacketNumbers = std::map<std::uint64_t, std::uint32_t>;

/// Passes everything on to `wire`, and aborts if a nonce repeats.
class NonceAudit final : public drivers::Driver {
 public:
  NonceAudit(Driver& wire, PacketNumbers& latest) noexcept : wire_(wire), latest_(latest) {}

  void transmit(std::span<pools::FragmentPtr> frames) noexcept override {
    for (const pools::FragmentPtr& frame : frames) {
      const auto& header = *reinterpret_cast<const transport::FrameHeader*>(frame->data());
      if (!belongs_to_connection(header.kind)) continue;
      const auto [entry, is_first] = latest_.emplace(header.token, header.number);
      if (!is_first && !transport::precedes(entry->second, header.number)) {
        std::fputs("a nonce has been used twice\n", stderr);
        std::abort();
      }
      entry->second = header.number;
    }
    wire_.transmit(frames);
  }

  [[nodiscard]] drivers::Capabilities capabilities() const noexcept override {
    return wire_.capabilities();
  }
  [[nodiscard]] drivers::PathInfo path_info(drivers::Route route) const noexcept override {
    return wire_.path_info(route);
  }
  std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override {
    return wire_.receive(frames);
  }
  std::optional<drivers::PortUnreachable> take_port_unreachable(
      drivers::Route route) noexcept override {
    return wire_.take_port_unreachable(route);
  }
  void probe_host(drivers::Route route) noexcept override { wire_.probe_host(route); }
  bool take_probe_reply(drivers::Route route) noexcept override {
    return wire_.take_probe_reply(route);
  }

 private:
  Driver& wire_;
  PacketNumbers& latest_;
};

}  // namespace oriel::simulation
