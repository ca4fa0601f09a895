// The client is a job of one, so the frames in its commands come back to its own session.
#include "dataplane/daemon/client_session.hpp"
#include "pools/mapping.hpp"
#include "tests/fuzz/targets.hpp"

namespace oriel::fuzz {
namespace {

// A piece's mode says whether the command is zero-copy or has a corrupt ring label, and whether a
// poll follows.
void feed_commands(Bytes input, dataplane::Network& network, drivers::dpdk::Switch& core_switch) {
  constexpr std::size_t arena_size = 8192;
  dataplane::AttachRequest request;
  request.config.join_timeout = std::chrono::seconds(1);
  dataplane::ClientPort port(network, 0, request, false);
  const pools::Mapping rings = pools::Mapping::anonymous(sizeof(transport::RelaySegment));
  const dataplane::ClientMemory pages(rings.bytes());
  auto& segment = *reinterpret_cast<transport::RelaySegment*>(pages.bytes().data());
  std::vector<std::byte> heap(arena_size);  // whose ends a sanitizer watches
  const dataplane::ClientMemory arena(heap);
  const base::Descriptor no_socket;
  dataplane::ClientSession session({request, port, no_socket, pages, arena, {}}, core_switch);

  drivers::shm::RingWriter out(segment.commands);
  Time now(std::chrono::seconds(1));
  const auto poll = [&](int times) {
    for (; times > 0; --times) session.poll(now += std::chrono::microseconds(60));
  };
  transport::write(out.frame(), transport::RelayHeader{transport::RelayOp::connect});
  out.publish(sizeof(transport::RelayHeader));
  poll(6);
  for (const Piece& piece : pieces_of(input)) {
    if (!out.has_room()) break;
    copy_bytes(out.frame(), piece.bytes);
    if (piece.mode % 4 == 1) {
      out.publish(piece.bytes.size(), arena_size - piece.mode, piece.mode / 4);
    } else {
      out.publish(piece.bytes.size());
    }
    if (piece.mode == 255) {
      segment.commands.cells[out.written() % drivers::shm::cell_count].label ^=
          std::uint64_t{piece.bytes.size()} << 43;
    }
    if (piece.mode % 4 == 2) poll(2);
  }
  poll(4);
  session.abort();
}

}  // namespace

bool commands(Bytes input) {
  static dataplane::Network network("memif", 1, 1024);
  static drivers::dpdk::Switch core_switch(network.mux(), 0, network.pool(0), [](std::size_t) {});
  feed_commands(input, network, core_switch);
  return network.pool(0).in_use() == 0;
}

}  // namespace oriel::fuzz
