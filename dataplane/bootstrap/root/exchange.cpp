#include "dataplane/bootstrap/root/exchange.hpp"

#include "dataplane/bootstrap/option.hpp"

namespace oriel::dataplane::root {

drivers::inet::HostAndPort parse_address(const std::string& address) {
  if (auto place = drivers::inet::HostAndPort::parse(address)) return *place;
  throw bad_option(
      "ORIEL_ROOT is '{}'; give rank 0's HOST:PORT, with an IPv6 address in square brackets",
      address);
}

std::string format_reply(const std::vector<std::string>& lines) {
  std::string reply(1, static_cast<char>(success));
  for (const std::string& line : lines) reply.append(line).push_back('\0');
  return reply;
}

std::string format_reply(const Error& error) {
  return static_cast<char>(error.code().value()) + std::string(error.what());
}

std::vector<std::string> parse_reply(std::string_view reply) {
  if (reply.empty()) throw Error(Errc::protocol_violation, "rank 0 sent an empty reply");
  const auto outcome = static_cast<Errc>(reply.front());
  reply.remove_prefix(1);
  if (outcome != success) throw Error(outcome, std::string(reply));
  std::vector<std::string> lines;
  while (!reply.empty()) {
    const auto [line, rest] = drivers::split(reply, '\0');
    lines.emplace_back(line);
    reply = rest;
  }
  return lines;
}

}  // namespace oriel::dataplane::root
