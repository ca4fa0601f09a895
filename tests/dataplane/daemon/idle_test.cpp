// A dataplane whose clients only keep their connections alive. It needs a network of its own.
#include "tests/dataplane/daemon/dataplane.hpp"

namespace oriel::test {
namespace {

TEST(IdleDataplane, TakesNoKeepaliveForWork) {
  constexpr Word pings_and_pongs = 6;
  const Dataplane dataplane({}, "udp:lo");
  const Job place(1);
  const Options options{.key_file = place.directory() / "key",
                        .peer_timeout = std::chrono::seconds(1)};
  const Flag is_serving, has_spoken, may_end;
  Child server([&] {
    Node node = Node::listen("127.0.0.1:7000", options);
    is_serving.raise();
    node.world().receive(any_source, 1, std::span<Word>());
    has_spoken.raise();
    may_end.wait();
  });
  is_serving.wait();
  Child client([&] {
    Node node = Node::connect("127.0.0.1:7000", options);
    node.world().send(0, 1, std::span<const Word>());
    may_end.wait();
  });
  has_spoken.wait();

  const auto await_frames = [&](Word count) {
    const auto frames = [&] { return figure(dataplane.id(), "port", "frames_received_total"); };
    await([&, before = frames()] { return frames() >= before + count; });
    return figure(dataplane.id(), "core", "busy_polls_total");
  };
  const Word settled = await_frames(2);
  EXPECT_GT(settled, 0U);
  EXPECT_LT(await_frames(pings_and_pongs) - settled, pings_and_pongs / 2);
  may_end.raise();
  EXPECT_TRUE(client.passes());
  EXPECT_TRUE(server.passes());
}

}  // namespace
}  // namespace oriel::test
