#include "dataplane/daemon/attach_request.hpp"

#include <limits>

#include "drivers/inet/udp_address.hpp"
#include "drivers/settings.hpp"

namespace oriel::dataplane {

AttachRequest AttachRequest::hear(const ControlSocket& program) {
  using drivers::parse_number;
  using transport::Role;
  const std::vector<std::string> words = program.hear(11).words;
  if (words[0] != attach_greeting) {
    throw Error(Errc::protocol_violation,
                fmt::format("the program does not speak '{}'; use one release of Oriel for both",
                            attach_greeting));
  }
  AttachRequest application;
  Config& config = application.config;
  config.role = static_cast<Role>(parse_number("the role", words[1], 0, int(Role::client)));
  config.size = parse_number("the job's size", words[3], config.role == Role::rank ? 1 : 2,
                             config.role == Role::client ? 2 : most_served_ranks);
  config.rank = parse_number("the rank", words[2], config.role == Role::client ? 1 : 0,
                             config.role == Role::server ? 0 : config.size - 1);
  application.meeting = parse_number<std::uint64_t>("the meeting", words[4], 1,
                                                    std::numeric_limits<std::uint64_t>::max());
  config.join_timeout =
      std::chrono::milliseconds(parse_number("the timeout", words[5], 1, 1'000'000'000));
  if (words[6] == host_timeout_word) {
    config.liveness.host_timeout = transport::default_host_timeout;
  } else {
    config.liveness.timeout = parse_peer_timeout(words[6]);
  }
  config.faults = drivers::Faults::parse(words[7]);
  if (config.role != Role::rank) drivers::inet::parse_server_address(config.address = words[8]);
  application.meeting_place = words[9];
  config.key = words[10];
  return application;
}

}  // namespace oriel::dataplane
