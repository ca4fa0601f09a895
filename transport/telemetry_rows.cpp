#include "transport/telemetry_rows.hpp"

namespace oriel::transport {

telemetry::ReportRow port_row(std::string_view wire, const Counters& counters,
                              const pools::FragmentPool& pool) {
  return {"port",
          {{"wire", std::string(wire.substr(0, wire.find(',')))}},
          {{"frames_sent_total", counters.frames_sent},
           {"frames_received_total", counters.frames_received},
           {"frames_resent_total", counters.frames_resent},
           {"frames_attached_total", counters.frames_attached},
           {"frames_reordered_total", counters.frames_reordered},
           {"dropped_duplicate_total", counters.dropped_duplicate},
           {"dropped_corrupt_total", counters.dropped_corrupt},
           {"dropped_malformed_total", counters.dropped_malformed},
           {"dropped_foreign_total", counters.dropped_foreign},
           {"dropped_wrong_key_total", counters.dropped_wrong_key},
           {"dropped_no_room_total", counters.dropped_no_room},
           {"unexpected_bytes", counters.unexpected_bytes},
           {"pool_frames", pool.capacity()},
           {"pool_frames_free", pool.available()}}};
}

void describe_peers(const Peers& peers, const telemetry::Report& report) {
  for (Rank rank = 0; rank < peers.size(); ++rank) {
    Connection* connection = peers.find(rank);
    if (connection == nullptr) continue;
    const bool is_up = connection->error() == success;
    if (!is_up && peers.role() == Role::server) continue;
    const ConnectionStats stats = connection->stats();
    report.add({"peer",
                {{"peer", std::to_string(rank)}},
                {{"up", is_up ? 1 : 0},
                 {"frames_sent_total", stats.frames_sent},
                 {"frames_received_total", stats.frames_received},
                 {"frames_resent_total", stats.frames_resent},
                 {"round_trip_nanoseconds", std::chrono::nanoseconds(stats.round_trip).count()},
                 {"frames_in_flight", stats.frames_in_flight},
                 {"frames_allowed", stats.frames_allowed},
                 {"frames_queued", connection->outbox().queued_frames()}}});
  }
}

}  // namespace oriel::transport
