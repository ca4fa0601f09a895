// A shared-memory connection from a rank to itself, so that the test can play the peer at either
// end.
#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "transport/stream.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {
namespace {

using namespace std::chrono_literals;
namespace shm = drivers::shm;

constexpr std::array<std::byte, 16> secret{};

class ShmConnections : public ::testing::Test, public Receiver {
 protected:
  bool on_run(Connection& from, const RunHeader& /*run*/, Bytes /*records*/,
              pools::Fragment* /*frame*/) override {
    fetched.resize(from.bulk().remote_buffer_size());
    if (fetched.empty() || from.bulk().fetch(fetched)) ++runs;
    return true;
  }
  void on_lost(Rank /*peer*/, Errc cause) override { loss = cause; }

  void poll(int times = 4) {
    for (; times > 0; --times) transport.poll(now += 1ms);
  }
  void send_small_frame() {
    channel.post(0, 0, Le64(~std::uint64_t{0}));
    connection.outbox().seal();
  }
  void offer(Bytes bytes) {
    connection.service();
    stream.start(bytes);
    ASSERT_TRUE(stream.advance(
        channel, 0, [](std::byte*, std::size_t, std::size_t) { ADD_FAILURE() << "it was copied"; },
        [&](std::size_t, std::size_t) { channel.post(0, 0); }));
  }
  void expect_refusal() {
    poll();
    EXPECT_EQ(runs, 0);
    EXPECT_EQ(loss, Errc::protocol_violation);
    EXPECT_EQ(counters.dropped_malformed, 1U);
  }
  void set_first_label(shm::CellKind kind, std::uint64_t size) {
    ring.cells[1].label = static_cast<std::uint64_t>(kind) << 48 | size << 32 | 1;
  }

  int runs = 0;
  std::optional<Errc> loss;
  std::vector<std::byte> fetched;
  std::vector<std::byte> buffer = std::vector(shm::largest_remote_buffer, std::byte{1});

  Time now = Clock::now();
  Counters counters;
  pools::FragmentPool pool{{.frames = 256, .for_ports = false}};
  transport::SharedKey key{secret, transport::SharedKey::Domain::shm};
  shm::ShmBootstrap bootstrap{key, 0};
  shm::Mesh mesh{bootstrap,
                 std::span(&bootstrap.address(), 1),
                 {.attaches_while_waiting = true, .zero_copy_threshold = 0},
                 now};
  shm::Ring& ring = mesh.ring_to(0);
  Transport transport{pool, counters};
  Connection& connection =
      transport.add_endpoint({{secret, 0, 1, {}}, *this, 1s}, {{.mesh = &mesh}}).connect(0);
  Channel channel{connection, Service::message_data, 0};
  Stream stream;
};

/// For the tests of cross-memory attach, which a kernel may forbid even within one process.
class RemoteBuffers : public ShmConnections {
  void SetUp() override {
    if (!mesh.memory_of(0).is_readable()) GTEST_SKIP() << "cross-memory attach is forbidden here";
    channel.set_credit(shm::largest_remote_buffer);
  }
};

TEST_F(ShmConnections, ANonsenseLengthFromThePeerEndsTheConnection) {
  send_small_frame();
  set_first_label(shm::CellKind::large, 0xffff);
  expect_refusal();
}

TEST_F(ShmConnections, ARunLongerThanItsFrameEndsTheConnection) {
  send_small_frame();
  set_first_label(shm::CellKind::small, sizeof(RunHeader) + 1);
  expect_refusal();
}

TEST_F(ShmConnections, ASilentRingIsNoLongerWatchedButItsNextFrameArrives) {
  send_small_frame();
  poll(1);
  EXPECT_EQ(ring.is_watched, 1U);
  poll();
  EXPECT_EQ(ring.is_watched, 0U);
  send_small_frame();
  poll(1);
  EXPECT_EQ(runs, 2);
}

TEST_F(ShmConnections, AFailureReportsOnlyMessagesThatWereNotRead) {
  send_small_frame();
  EXPECT_EQ(connection.unconfirmed_message_frames(), 1U);
  poll();
  Channel(connection, Service::message_control, 0).post(0, 0);
  connection.outbox().seal();
  EXPECT_EQ(connection.unconfirmed_message_frames(), 0U);
  send_small_frame();
  connection.fail(Errc::peer_lost);
  EXPECT_TRUE(connection.lost_messages());
}

TEST_F(ShmConnections, ClosingWaitsForAStoppedReaderOnlyWhileAMessageIsUnsent) {
  // Serving without polling leaves the ring unread.
  const auto serve_for = [this](Duration duration) {
    for (const Time end = now + duration; now < end; now += 100ms) {
      connection.service();
      connection.on_tick(now);
    }
  };
  Channel credit(connection, Service::message_control, 0);
  const auto overfill_with_credit = [&] {
    while (connection.outbox().queued_frames() == 0) {
      credit.post(0, 0);
      connection.outbox().seal();
    }
  };
  overfill_with_credit();
  send_small_frame();
  connection.close();
  serve_for(1min);
  ASSERT_EQ(connection.error(), success);

  ring.cells_read += 2;  // room for both queued frames
  connection.outbox().drain();
  overfill_with_credit();
  serve_for(2s);
  EXPECT_EQ(connection.error(), Errc::peer_lost);
  EXPECT_FALSE(connection.lost_messages());
}

TEST_F(ShmConnections, FramesBeyondAFullRingWaitAndAreDeliveredBeforeTheEnd) {
  constexpr int count = 3 * shm::cell_count;
  for (int sent = 0; sent < count; ++sent) send_small_frame();
  EXPECT_NE(connection.outbox().queued_frames(), 0U);
  poll(count);
  EXPECT_EQ(runs, count);
  connection.close();
  poll();
  EXPECT_EQ(loss, Errc::peer_lost);
}

TEST_F(ShmConnections, ASlotThatNobodyHasCountsAsGone) {
  EXPECT_FALSE(mesh.is_gone(0));
  EXPECT_TRUE(mesh.is_gone(1));
}

TEST_F(RemoteBuffers, TheBufferIsNeededUntilThePeerHasReadIt) {
  offer(buffer);
  EXPECT_FALSE(stream.is_done(connection));
  poll();
  EXPECT_TRUE(stream.is_done(connection));
  EXPECT_TRUE(fetched == buffer);
}

TEST_F(RemoteBuffers, ABufferThatWasReleasedMayChangeBeforeThePeerReads) {
  const std::vector<std::byte> sent = buffer;
  offer(buffer);
  stream.release_buffer(connection);
  std::ranges::fill(buffer, std::byte{2});
  poll();
  EXPECT_TRUE(fetched == sent);
}

TEST_F(RemoteBuffers, ANonsenseSizeFromThePeerEndsTheConnection) {
  offer(buffer);
  ring.cells[1].remote_buffer().size = shm::largest_remote_buffer + 1;
  expect_refusal();
}

TEST_F(RemoteBuffers, AnEndedConnectionWithdrawsThem) {
  offer(buffer);
  connection.fail(Errc::peer_lost);
  EXPECT_EQ(shm::RingReader(ring).remote_buffer().address, 0U);
}

TEST_F(RemoteBuffers, WithdrawingSparesTheFrameThatTookTheCellOfOneThatWasRead) {
  shm::RingReader peer(ring);
  offer(buffer);
  for (std::size_t frame = 0; frame < shm::cell_count; ++frame) {
    peer.pop(peer.label());
    send_small_frame();
  }
  const Bytes frame = peer.frame(peer.label());
  const std::vector<std::byte> before(frame.begin(), frame.end());
  connection.fail(Errc::peer_lost);
  EXPECT_TRUE(std::ranges::equal(frame, before));
}

TEST_F(RemoteBuffers, AReadFromABadAddressFailsAndZeroCopyGoesOn) {
  EXPECT_FALSE(connection.bulk().read(1, buffer));
  EXPECT_TRUE(connection.bulk().is_readable_by_peer());
}

TEST_F(RemoteBuffers, NothingIsReadFromAPeerThatHasLeft) {
  std::array<std::byte, 8> to{};
  const auto address = reinterpret_cast<std::uintptr_t>(buffer.data());
  EXPECT_TRUE(connection.bulk().read(address, to));
  mesh.leave();
  EXPECT_FALSE(connection.bulk().read(address, to));
}

}  // namespace
}  // namespace oriel::transport
