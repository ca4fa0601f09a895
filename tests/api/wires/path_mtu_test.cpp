// A path whose MTU falls under two ranks that are exchanging data, at the router of in_namespaces.
#include "../harness.hpp"

namespace oriel::test {
namespace {

class FallingMtu : public Job {
 protected:
  static constexpr std::size_t size = mebibyte + 13;

  /// Each rank sends to the other, and `midway` runs on rank 0 once both have started.
  void swap(const std::function<void()>& midway = [] {}) {
    const Bytes sent = pattern(size, ++rounds_ * 2 + me);
    Bytes received(size);
    Request receive = world.receive_async(next, 0, received);
    Request send = world.send_async(next, 0, sent);
    if (me == 0) midway();
    receive.wait();
    send.wait();
    EXPECT_TRUE(same(received, pattern(size, rounds_ * 2 + next)));
  }

 private:
  Word rounds_ = 0;
};

/// Narrows the way to one host. The router's ICMP reports are dropped, as a firewall would.
void narrow(int host, int mtu) {
  const std::string number = std::to_string(host);
  EXPECT_TRUE(
      shell("ip netns exec $ROUTER nft 'table ip t { chain c { type filter hook output "
            "priority 0; icmp type destination-unreachable drop; }; }' && "
            "ip -n $ROUTER route replace 198.18." +
            number + ".0/24 dev port" + number + " mtu lock " + std::to_string(mtu)));
}

TEST_F(FallingMtu, CostsAPauseInEachDirectionAndNoData) {
  swap();
  // A veth does not carry a frame that its far end cannot take, and tells the sender so.
  swap([] { EXPECT_TRUE(shell("ip -n $ROUTER link set port0 mtu 1500")); });
  swap([] { EXPECT_TRUE(shell("ip -n $ROUTER link set port0 mtu 1400")); });
  swap([] { narrow(1, 1280); });
  swap([] { narrow(0, 576); });
  swap([] { narrow(1, 800); });
  swap();
}

}  // namespace
}  // namespace oriel::test
