#include "dataplane/engine/daemon_link.hpp"

#include <limits>

#include "drivers/public_socket.hpp"

namespace oriel::dataplane {

DaemonLink::DaemonLink(const Config& config, const AddressExchange& roster)
    : patience_(config.join_timeout),
      socket_(drivers::dial(config.dataplane, "a dataplane", Errc::wire_unavailable)),
      conversation_(socket_, fmt::format("the dataplane at '{}'", config.dataplane),
                    Clock::now() + patience_) {
  using std::to_string;
  constexpr std::chrono::milliseconds unit(1);
  conversation_.say(
      {attach_greeting, to_string(static_cast<int>(config.role)), to_string(config.rank),
       to_string(config.size), to_string(roster.meeting()), to_string(patience_ / unit),
       config.liveness.host_timeout != Duration() ? std::string(host_timeout_word)
                                                  : to_string(config.liveness.timeout / unit),
       config.fault_list, config.address, roster.meeting_place(), config.key});
  const std::vector<std::string> offer = conversation_.hear_answer(4).words;
  wire_ = offer[0];
  address_ = WireAddress::parse(offer[1]);
  arena_size_ = drivers::parse_number<std::size_t>("the dataplane's quota", offer[2], 0,
                                                   std::numeric_limits<std::size_t>::max());
  if (!offer[3].empty()) shared_ = {.cross_memory_attach = offer[3] == "cma=on"};
}

transport::Relay::Resources DaemonLink::finish(std::span<const WireAddress> ranks) && {
  conversation_.deadline = Clock::now() + patience_;
  auto arena = std::make_shared<pools::Arena>(arena_size_);
  conversation_.say({std::to_string(arena->segment() ? arena->size() : 0)}, arena->segment());
  for (const WireAddress& rank : ranks) conversation_.say({rank.spell()});
  pools::Mapping line = pools::Mapping::shared(conversation_.hear_answer(0).enclosed,
                                               sizeof(transport::RelaySegment));
  base::Descriptor bell = conversation_.hear_answer(0).enclosed;
  if (line.bytes().empty() || !bell) {
    throw Error(Errc::out_of_memory, "cannot map the dataplane's rings; check ulimit -n and -v");
  }
  return {std::move(socket_), std::move(bell), std::move(line), std::move(arena), patience_};
}

}  // namespace oriel::dataplane
