// A server and its client on two hosts. The launcher only starts them, and gives them a key.
#include "../harness.hpp"

namespace oriel::test {
namespace {

constexpr const char* server_address = "198.18.0.1:7000";
constexpr int visits = 3;

TEST(AcrossHosts, AClientOpensAServersWindowAndExchangesMessages) {
  const Bytes bulk = pattern(mebibyte + 13, 1);
  if (launched_rank() == 0) {
    Node node = Node::listen(server_address);
    auto window = Window<std::uint8_t>::serve(node, "bulk", bulk.size() + 1);
    for (int visit = 0; visit < visits; ++visit) {
      const Rank client = node.world().receive(any_source, 1, {}).source;
      EXPECT_TRUE(same(window.local().first(bulk.size()), bulk));
      send_word(node.world(), client, 2, window.local().back());
    }
    return;
  }
  Node node = Node::connect(server_address);
  const auto open = [&] {
    for (;;) {
      try {
        return Window<std::uint8_t>::open(node, "bulk");
      } catch (const Error& error) {
        if (error.code() != Errc::unknown_name) throw;  // the server may not have come that far
      }
    }
  };
  for (int visit = 0; visit < visits; ++visit) {
    auto window = open();
    auto epoch = window.lock(0, Lock::exclusive);
    epoch.put(0, bulk);
    epoch.accumulate(bulk.size(), 1, Reduction::sum);
    epoch.unlock();
    node.world().send(0, 1, {});
    EXPECT_EQ(receive_word(node.world(), 0, 2), visit + 1);
  }
}

}  // namespace
}  // namespace oriel::test
