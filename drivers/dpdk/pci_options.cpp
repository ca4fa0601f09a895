#include "drivers/dpdk/pci_options.hpp"

#include <rte_pci.h>

#include "drivers/inet/resolver.hpp"
#include "drivers/settings.hpp"

namespace oriel::drivers::dpdk {
namespace {

std::optional<std::string> full_pci_address(std::string_view text) {
  rte_pci_addr address{};
  if (rte_pci_addr_parse(std::string(text).c_str(), &address) != 0) return std::nullopt;
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", address.domain, address.bus, address.devid,
                     address.function);
}

// Nothing unless `text` is a name or an address.
std::optional<rte_be32_t> ipv4_of(std::string_view what, std::string_view text) {
  return inet::is_host(text) ? std::optional(inet::resolve_ipv4(what, text).s_addr) : std::nullopt;
}

// A /31 or /32 subnet has no network or broadcast address.
bool is_host(rte_be32_t ip, rte_be32_t netmask) {
  const std::uint32_t first_octet = rte_be_to_cpu_32(ip) >> 24;
  const std::uint32_t host_bits = ~rte_be_to_cpu_32(netmask);
  const std::uint32_t host = rte_be_to_cpu_32(ip) & host_bits;
  return first_octet != 0 && first_octet != 127 && first_octet < 224 &&
         (host_bits <= 1 || (host != 0 && host != host_bits));
}

}  // namespace

PciOptions PciOptions::parse(const std::string& what, std::string_view address,
                             std::string_view options) {
  const auto refuse = [&](std::string_view why) {
    return Error(Errc::bad_option, fmt::format("{} {}", what, why));
  };
  const Settings settings(what, options,
                          {"ip", "gateway", "mtu", "port", "link_timeout_ms", "congestion",
                           "encrypt", "interrupts", "capture"});
  PciOptions parsed;

  const auto device = full_pci_address(address);
  if (!device) throw refuse("needs a PCI address such as 0000:3b:00.0; 'oriel doctor' lists them");
  parsed.address = *device;

  const auto [host, prefix] = split(settings.text("ip", ""), '/');
  const auto ip = ipv4_of(what, host);
  if (!ip || prefix.empty()) throw refuse("needs an address and a prefix, as in ip=192.0.2.7/24");
  const int length = parse_number(fmt::format("the prefix in {}", what), prefix, 1, 32);
  parsed.netmask = rte_cpu_to_be_32(~std::uint32_t{0} << (32 - length));
  if (!is_host(*ip, parsed.netmask)) throw refuse("has an ip that no host may have; give another");
  parsed.self = {.ip = *ip,
                 .port = rte_cpu_to_be_16(settings.number<std::uint16_t>("port", 49152, 1, 65535))};

  if (settings.has("gateway")) {
    const auto gateway = ipv4_of(what, settings.text("gateway", ""));
    // With a /32 address, as some clouds assign, the gateway is on the link but outside the subnet.
    if (!gateway || *gateway == *ip || !is_host(*gateway, parsed.netmask) ||
        (length < 32 && !parsed.is_in_subnet(*gateway))) {
      throw refuse("has a bad gateway; give the address of another host in the subnet of its ip");
    }
    parsed.gateway = gateway;
  }

  parsed.mtu = settings.number<std::size_t>("mtu", 0, inet::least_mtu, largest_mtu);
  // Copper can take nine seconds to negotiate.
  parsed.link_timeout =
      std::chrono::milliseconds(settings.number("link_timeout_ms", 15'000, 1, 86'400'000));
  parsed.yields_to_congestion = settings.is_on("congestion", true);
  parsed.encrypts = settings.is_on("encrypt", true);
  parsed.uses_interrupts = settings.is_on("interrupts", true);
  parsed.capture = settings.text("capture", "");
  return parsed;
}

}  // namespace oriel::drivers::dpdk
