// A job of one, so that the frames in its commands come back to its own desk.
#include "dataplane/daemon/client_session.hpp"
#include "pools/mapping.hpp"
#include "tests/fuzz/targets.hpp"

namespace oriel::fuzz {
namespace {

// A mode says whether the command comes with a loan or spoils its label, and whether a poll
// follows.
void feed_commands(Bytes input, dataplane::Network& network, drivers::dpdk::Switch& lines) {
  constexpr std::size_t arena_size = 8192;
  dataplane::AttachRequest application;
  application.config.join_timeout = std::chrono::seconds(1);
  dataplane::ClientPort outlet(network, 0, application, false);
  const pools::Mapping pages = pools::Mapping::anonymous(sizeof(transport::RelaySegment));
  auto& line = *reinterpret_cast<transport::RelaySegment*>(pages.bytes().data());
  std::vector<std::byte> arena(arena_size);
  const base::Descriptor no_socket;
  dataplane::ClientSession desk({application, outlet, no_socket, line, arena, {}}, lines);

  drivers::shm::RingWriter out(line.commands);
  Time now(std::chrono::seconds(1));
  const auto poll = [&](int times) {
    for (; times > 0; --times) desk.poll(now += std::chrono::microseconds(60));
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
      line.commands.cells[out.written() % drivers::shm::cell_count].label ^=
          std::uint64_t{piece.bytes.size()} << 43;
    }
    if (piece.mode % 4 == 2) poll(2);
  }
  poll(4);
  desk.cut_off();
}

}  // namespace

bool commands(Bytes input) {
  static dataplane::Network network("memif", 1, 1024);
  static drivers::dpdk::Switch lines(network.board(), 0, network.pool(0), [](std::size_t) {});
  feed_commands(input, network, lines);
  return network.pool(0).in_use() == 0;
}

}  // namespace oriel::fuzz
