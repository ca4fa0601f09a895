// Programs that break the protocol, beside a job that must not notice.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "dataplane/bootstrap/control_socket.hpp"
#include "drivers/public_socket.hpp"
#include "pools/mapping.hpp"
#include "pools/segment.hpp"
#include "rma/records.hpp"
#include "tests/dataplane/daemon/dataplane.hpp"
#include "transport/relay/relay_format.hpp"

namespace oriel::test {
namespace {

using dataplane::ControlSocket;
using ::testing::HasSubstr;
using transport::RelayHeader;
using transport::RelayOp;

constexpr std::size_t arena_size = 1 << 20;

template <class... Parts>
std::string packed(const Parts&... parts) {
  return (std::string(reinterpret_cast<const char*>(&parts), sizeof parts) + ...);
}

/// A job of one that writes its own commands.
class RawClient {
 public:
  explicit RawClient(const Dataplane& dataplane)
      : socket_(drivers::dial(dataplane.socket(), "it", Errc::wire_unavailable)) {}

  void request_attach(std::string_view version = dataplane::attach_version,
                      const char* rank = "0") const {
    control.send({version, "0", rank, "1", "1", "60000", "0", "", "", "/nowhere", "key"});
    static_cast<void>(control.receive_reply(4));
  }
  void attach(const base::Descriptor& arena = pools::make_segment("arena", arena_size),
              std::size_t size = arena_size) {
    request_attach();
    control.send({std::to_string(size)}, arena);
    control.send({";;:"});
    pages = pools::Mapping::shared(control.receive_reply(0).descriptor,
                                   sizeof(transport::RelaySegment));
    wakeup_ = control.receive_reply(0).descriptor;
    out_ = std::make_unique<drivers::shm::RingWriter>(segment().commands);
  }
  /// Returns once its connection to itself is open.
  void open(const base::Descriptor& arena = pools::make_segment("arena", arena_size)) {
    attach(arena);
    write(packed(RelayHeader{RelayOp::connect}));
    await([this] { return !drivers::shm::RingReader(segment().completions).empty(); });
  }

  /// False if it has been dropped instead.
  bool write(const std::string& command, std::uint64_t zero_copy_address = 0) {
    await([this] { return out_->has_room() || is_dropped(); });
    if (!out_->has_room()) return false;
    std::memcpy(out_->frame(), command.data(), command.size());
    zero_copy_address != 0 ? out_->publish(command.size(), zero_copy_address, 64)
                           : out_->publish(command.size());
    if (segment().is_dataplane_asleep.exchange(0) != 0) ::eventfd_write(wakeup_.get(), 1);
    return true;
  }
  [[nodiscard]] bool is_dropped() const { return drivers::has_hung_up(socket_); }
  [[nodiscard]] transport::RelaySegment& segment() const {
    return *reinterpret_cast<transport::RelaySegment*>(pages.bytes().data());
  }

 private:
  base::Descriptor socket_;
  base::Descriptor wakeup_;
  std::unique_ptr<drivers::shm::RingWriter> out_;

 public:
  ControlSocket control{socket_, "it", Clock::now() + std::chrono::seconds(60)};
  pools::Mapping pages;
};

class ProtocolViolation : public ::testing::Test {
 protected:
  void expect_dropped(const RawClient& client, const char* why) {
    EXPECT_THAT(dataplane.read_line(), HasSubstr(why));
    await([&] { return client.is_dropped(); });
  }
  void TearDown() override { dataplane.await_clients(2); }

  Dataplane dataplane{{"--client-memory-mib=4"}};
  Bystanders bystanders;
  const std::string frame = packed(RelayHeader{RelayOp::frame, 0, 0, 1});
};

TEST_F(ProtocolViolation, WhileAttachingIsRefusedWithItsCause) {
  const auto attach = [&](const base::Descriptor& arena, std::size_t size) {
    return [&, size] { RawClient(dataplane).attach(arena, size); };
  };
  EXPECT_THAT(
      refusal(Errc::protocol_violation, [&] { RawClient(dataplane).request_attach("hello"); }),
      HasSubstr("one release"));
  EXPECT_THAT(dataplane.read_line(), HasSubstr("one release"));
  EXPECT_THAT(
      refusal(
          Errc::bad_option,
          [&] { RawClient(dataplane).request_attach(dataplane::attach_version, "1\nlistening"); }),
      HasSubstr("the rank"));
  EXPECT_THAT(dataplane.read_line(), HasSubstr(R"(1\nlistening)"));

  const base::Descriptor unsealed(::memfd_create("unsealed", MFD_CLOEXEC));
  ASSERT_EQ(::ftruncate(unsealed.get(), arena_size), 0);
  const base::Descriptor sealed = pools::make_segment("sealed", arena_size);
  const base::Descriptor large = pools::make_segment("large", 8 << 20);
  const base::Descriptor none;
  EXPECT_THAT(refusal(Errc::invalid_argument, attach(unsealed, arena_size)), HasSubstr("sealed"));
  EXPECT_THAT(refusal(Errc::invalid_argument, attach(sealed, 2 * arena_size)), HasSubstr("size"));
  EXPECT_THAT(refusal(Errc::invalid_argument, attach(none, arena_size)), HasSubstr("memfd"));
  EXPECT_THAT(refusal(Errc::bad_option, attach(large, 8 << 20)), HasSubstr("4194304"));
}

TEST_F(ProtocolViolation, InACommandDropsItsClient) {
  using transport::PostedBuffer;
  using transport::WindowOffload;
  const RelayHeader offload{RelayOp::offload_window};
  const std::vector<std::pair<std::string, const char*>> cases{
      {"?", "cut short"},
      {packed(RelayHeader{RelayOp{99}}), "unknown"},
      {packed(RelayHeader{RelayOp::lost}), "unknown"},
      {packed(RelayHeader{RelayOp::connect, 0, 1}), "does not reach"},
      {packed(RelayHeader{RelayOp::fail, 0, 0, 1}), "no cause"},
      {packed(RelayHeader{RelayOp::withdraw_window}), "cut short"},
      {packed(RelayHeader{RelayOp::echo}) + std::string(1000, 'x'), "too long"},
      {packed(offload, WindowOffload{1, arena_size, 1, 0, 0, 0}), "outside its arena"},
      {packed(offload, WindowOffload{1, 4096, ~0ULL, 0, 0, 0}), "outside its arena"},
      {packed(offload, WindowOffload{1, 0, 1, 0, 0, 0}) + "\xff", "unsound"},
      {packed(RelayHeader{RelayOp::post_buffer, 0, 0, 1}, PostedBuffer{{}, 0, ~0ULL, 2}),
       "outside its arena"},
      {frame + std::string(9000, 'x'), "too large"},
  };
  for (const auto& [command, why] : cases) {
    RawClient client(dataplane);
    client.open();
    client.write(command);
    expect_dropped(client, why);
  }
  RawClient zero_copy_sender(dataplane);
  zero_copy_sender.open();
  zero_copy_sender.write(frame + std::string(100, 'x'), arena_size);
  expect_dropped(zero_copy_sender, "outside its arena");
}

// It lowers the machine's commit limit, so it runs only in the lab, which has made overcommit
// strict.
TEST(AtTheCommitLimit, AClientThatNamesUncommittedMemoryIsDroppedAndTheDataplaneGoesOn) {
  if (!std::filesystem::exists("/run/lab/command")) GTEST_SKIP() << "run it through scripts/lab";
  Dataplane dataplane{{"--client-memory-mib=4"}};
  RawClient client(dataplane);
  client.open(pools::make_uncommitted_segment("arena", arena_size));
  const std::string frame = packed(RelayHeader{RelayOp::frame, 0, 0, 1}) + std::string(100, 'x');
  std::ofstream ratio("/proc/sys/vm/overcommit_ratio");
  ratio << 0 << std::flush;
  client.write(frame, 1);
  await([&] { return client.is_dropped(); });
  ratio.seekp(0) << 50 << std::flush;
  EXPECT_THAT(dataplane.read_line(), HasSubstr("commit limit"));
  RawClient(dataplane).open();
}

TEST_F(ProtocolViolation, OfNeverReadingCompletionsDropsItsClient) {
  RawClient client(dataplane);
  client.attach();
  for (int left = 2'000'000; left > 0 && client.write(packed(RelayHeader{RelayOp::echo})); --left) {
  }
  expect_dropped(client, "does not read");
}

// Each get asks for 32 KiB, and waits behind a lock that the same program holds.
TEST_F(ProtocolViolation, OfAskingForGibibytesOfRepliesEndsThatConnection) {
  using rma::RequestRecord;
  const auto record = [](RequestRecord kind, std::uint8_t detail, const std::string& body) {
    return packed(transport::RecordHeader{std::uint8_t(kind), detail, std::uint16_t(body.size())}) +
           body;
  };
  RawClient client(dataplane);
  const auto send = [&](std::uint32_t slot, const std::string& records) {
    const transport::RunHeader run{transport::Service::window_requests, 0,
                                   std::uint16_t(records.size()), slot};
    client.write(frame + packed(run) + records);
  };
  client.open();
  client.write(packed(RelayHeader{RelayOp::offload_window},
                      transport::WindowOffload{1, 0, arena_size, 1 << 20, 0, 0}));
  std::string gets;
  while (gets.size() < 1900) {
    gets += record(RequestRecord::get, 1,
                   packed(rma::Address{0, Reduction::replace, {}}, transport::Le32(32 << 10)));
  }
  for (const int slot : {0, 1}) send(slot, record(RequestRecord::lock, 1, packed(Word{1})));
  EXPECT_EQ(figure(dataplane.id(), "peer", "up", {{"client", "3"}}), 1);
  for (int left = 50; left > 0; --left) send(1, gets);
  send(0, record(RequestRecord::unlock, 0, ""));
  await([&] { return figure(dataplane.id(), "peer", "up", {{"client", "3"}}) == 0; });
  EXPECT_FALSE(client.is_dropped());
}

TEST_F(ProtocolViolation, AllOverTheRingsHarmsNobodyElse) {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    RawClient client(dataplane);
    client.open();
    client.write(packed(RelayHeader{RelayOp::offload_window},
                        transport::WindowOffload{1, 0, arena_size, 8192, 0, 0}));
    for (int left = 200; left > 0; --left) {
      std::string body(random() % 80, '\0');
      for (char& byte : body) byte = static_cast<char>(random() % 4 == 0 ? random() : random() % 4);
      const RelayHeader header{RelayOp(random() % 3 == 0 ? 0 : random() % 9), 16, 0, 1};
      if (!client.write(packed(header) + body)) break;
      // The indices and the first cells lie at the start of each ring.
      auto* ring = reinterpret_cast<std::uint8_t*>(
          random() % 2 == 0 ? &client.segment().commands : &client.segment().completions);
      const std::size_t at = random() % 2 == 0 ? 2 * drivers::shm::line_pair + random() % 4096
                                               : random() % drivers::shm::line_pair;
      ring[at] = static_cast<std::uint8_t>(random());
      client.segment().completions.cells_read = random();
      client.segment().completions.bytes_read = random();
    }
  }
}

}  // namespace
}  // namespace oriel::test
