
#include <bit>

#include "drivers/inet/resolver.hpp"
#include "drivers/settings.hpp"
#include "drivers/verbs/wire.hpp"

namespace oriel::drivers::verbs {
namespace {

// A GID holds an IPv4 address in its mapped form.
in6_addr parse_ip(const std::string& what, std::string_view text) {
  if (!inet::is_host(text)) {
    throw Error(Errc::bad_option,
                fmt::format("'ip' in {} is '{}'; give a host's name, or an IPv4 or IPv6 address",
                            what, text));
  }
  const inet::SocketAddress found =
      inet::first_ipv4_or_any(inet::resolve(what, {std::string(text)}));
  in6_addr address{};
  address.s6_addr[10] = address.s6_addr[11] = 0xff;
  copy_bytes(std::as_writable_bytes(std::span(address.s6_addr)).last(found.ip().size()).data(),
             found.ip());
  return address;
}

}  // namespace

Options Options::parse(std::string_view wire) {
  const auto [head, rest] = split(wire, ',');
  const std::string what = fmt::format("the wire '{}'", wire);
  const Settings settings(what, rest,
                          {"port", "gid", "ip", "mtu", "pkey_index", "service_level",
                           "traffic_class", "rings", "ring_count", "atomics", "cache"});

  Options options;
  options.device = split(head, ':').second;
  if (settings.has("port")) options.port = settings.number("port", 1U, 1U, 255U);
  if (settings.has("gid")) options.gid = settings.number("gid", 0U, 0U, 255U);
  if (settings.has("ip")) options.ip = parse_ip(what, settings.text("ip", ""));
  options.mtu = settings.number<std::size_t>("mtu", 4096, 256, 4096);
  if (!std::has_single_bit(options.mtu)) {
    throw Error(
        Errc::bad_option,
        fmt::format("'mtu' in {} is {}; give 256, 512, 1024, 2048 or 4096", what, options.mtu));
  }
  if (settings.has("pkey_index"))
    options.partition = settings.number<std::uint16_t>("pkey_index", 0, 0, 65535);
  options.service_level = static_cast<std::uint8_t>(settings.number("service_level", 0, 0, 15));
  options.traffic_class = static_cast<std::uint8_t>(settings.number("traffic_class", 0, 0, 255));
  if (settings.has("rings")) options.places_in_order = settings.is_on("rings", false);
  options.ring_count = settings.number<std::size_t>("ring_count", 16, 0, 256);
  options.uses_atomics = settings.is_on("atomics", true);
  options.cache_capacity =
      settings.number<std::size_t>("cache", 256 << 20, 0, std::size_t{1} << 40);
  return options;
}

}  // namespace oriel::drivers::verbs
