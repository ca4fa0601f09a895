#include "dataplane/bootstrap/wire_address.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "dataplane/bootstrap/option.hpp"
#include "drivers/inet/udp_address.hpp"

namespace oriel::dataplane {

using drivers::inet::SocketAddress;

std::string format_addresses(const std::vector<SocketAddress>& addresses) {
  std::vector<std::string> words(addresses.size());
  std::ranges::transform(addresses, words.begin(), &SocketAddress::to_string);
  return fmt::to_string(fmt::join(words, ","));
}

std::vector<SocketAddress> parse_addresses(std::string_view text) {
  std::vector<SocketAddress> addresses;
  while (!text.empty()) {
    const auto [word, rest] = drivers::split(text, ',');
    const std::optional<SocketAddress> address = SocketAddress::parse(word);
    if (!address) throw bad_option("the address '{}' is not IP:PORT", word);
    addresses.push_back(*address);
    text = rest;
  }
  return addresses;
}

WireAddress WireAddress::parse(std::string_view text) {
  const auto take_field = [&text] {
    const auto [field, rest] = drivers::split(text, ';');
    text = rest;
    return field;
  };
  WireAddress address;
  std::tie(address.datagrams, address.second_rail) = drivers::split(take_field(), '+');
  address.rdma = take_field();
  std::tie(address.dataplane, address.port) = drivers::split(take_field(), ':');
  const auto [responder, job] = drivers::split(take_field(), ':');
  address.responder = responder == "host"      ? transport::Responder::host
                      : responder == "nothing" ? transport::Responder::nothing
                                               : transport::Responder::engine;
  address.job = job;
  address.can_add_udp = take_field() == "auto";
  address.host = take_field();
  address.candidates = parse_addresses(take_field());
  return address;
}

std::string WireAddress::to_string() const {
  constexpr std::array responders{"engine", "host", "nothing"};
  return fmt::format("{}+{};{};{}:{};{}:{};{};{};{}", datagrams, second_rail, rdma, dataplane, port,
                     responders.at(static_cast<std::size_t>(responder)), job,
                     can_add_udp ? "auto" : "", host, format_addresses(candidates));
}

std::string WireAddress::datagrams_for(const WireAddress& own) const {
  const auto from = SocketAddress::parse(drivers::split(own.datagrams, ' ').second);
  if (!from || !own.candidates.empty() || candidates.empty()) return datagrams;
  const auto common_prefix = [&](const SocketAddress& candidate) {
    if (!candidate.is_v4() || !from->is_v4() || candidate.is_loopback()) return -1;
    return std::countl_zero(ntohl(candidate.ipv4().s_addr ^ from->ipv4().s_addr));
  };
  return drivers::inet::format_rank_address(
      *std::ranges::max_element(candidates, {}, common_prefix));
}

}  // namespace oriel::dataplane
