#include "dataplane/daemon/attach_request.hpp"

#include <limits>

#include "dataplane/bootstrap/option.hpp"
#include "dataplane/bootstrap/wire_address.hpp"

namespace oriel::dataplane {

AttachRequest AttachRequest::receive(const ControlSocket& control) {
  using drivers::parse_number;
  using transport::Role;
  const std::vector<std::string> fields = control.receive(11).fields;
  if (fields[0] != attach_version) {
    throw Error(Errc::protocol_violation,
                fmt::format("the program does not speak '{}'; use one release of Oriel for both",
                            attach_version));
  }
  AttachRequest request;
  Config& config = request.config;
  config.role = static_cast<Role>(parse_number("the role", fields[1], 0, int(Role::client)));
  config.size = parse_number("the job's size", fields[3], config.role == Role::rank ? 1 : 2,
                             config.role == Role::client ? 2 : most_served_ranks);
  config.rank = parse_number("the rank", fields[2], config.role == Role::client ? 1 : 0,
                             config.role == Role::server ? 0 : config.size - 1);
  request.generation = parse_number<std::uint64_t>("the generation", fields[4], 1,
                                                   std::numeric_limits<std::uint64_t>::max());
  config.join_timeout =
      std::chrono::milliseconds(parse_number("the timeout", fields[5], 1, 1'000'000'000));
  if (fields[6] == host_timeout_field) {
    config.liveness.host_timeout = transport::default_host_timeout;
  } else {
    config.liveness.timeout = parse_peer_timeout(fields[6]);
  }
  config.faults = drivers::Faults::parse(fields[7]);
  if (config.role != Role::rank) {
    config.server_addresses = parse_addresses(config.address = fields[8]);
    if (config.address.empty()) throw bad_option("the server's address is empty; give IP:PORT");
  }
  request.path_prefix = fields[9];
  config.key = fields[10];
  return request;
}

}  // namespace oriel::dataplane
