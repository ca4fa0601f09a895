// What a lone process is told when its NIC cannot be used. `in_guest` sets the stage for each
// suite.
#include <cstdlib>

#include "tests/api/harness.hpp"

namespace oriel::test {
namespace {

const std::string virtio = "pci:0000:00:10.0,ip=198.19.0.1/24";
const std::string e1000 = "pci:00:11.0,ip=198.19.0.2/24";

TEST(Unprepared, AMissingDeviceIsNamedWithThoseThatExist) {
  for (const char* wire : {"pci:0000:00:1e.0,ip=198.19.0.1/24", "pci:00:00.0,ip=198.19.0.1/24"}) {
    EXPECT_ERROR_NAMING(wire_unavailable, "choose one of: 0000:00:10.0, 0000:00:11.0",
                        Node({.wire = wire}));
  }
}

TEST(Unprepared, AnUnboundDeviceAndMissingHugepagesAreNamed) {
  EXPECT_ERROR_NAMING(wire_unavailable, "bound to virtio-pci, not to vfio-pci",
                      Node({.wire = virtio}));
  EXPECT_ERROR_NAMING(wire_unavailable, "not bound to vfio-pci", Node({.wire = e1000}));
  EXPECT_ERROR_NAMING(wire_unavailable, "nr_hugepages", Node({.wire = e1000}));
}

TEST(LittleMemlock, IsNamedWithItsRemedy) {
  EXPECT_ERROR_NAMING(wire_unavailable, "memlock limit is 1024 KiB", Node({.wire = virtio}));
  EXPECT_ERROR_NAMING(wire_unavailable, "prlimit", Node({.wire = virtio}));
}

TEST(Prepared, APoolLargerThanTheHugepagesIsRefused) {
  EXPECT_ERROR_NAMING(wire_unavailable, "hugepages",
                      Node({.wire = virtio, .pool_frames = 1 << 20}));
}

TEST(Prepared, ALinkThatIsDownIsNamed) {
  ASSERT_EQ(std::system("lab-cable 0 out && lab-cable 1 out"), 0);
  EXPECT_ERROR_NAMING(wire_unavailable, "link of the NIC at 0000:00:10.0 is still down",
                      Node({.wire = virtio + ",link_timeout_ms=100"}));
  EXPECT_ERROR_NAMING(wire_unavailable, "link of the NIC at 0000:00:11.0 is still down",
                      Node({.wire = e1000 + ",link_timeout_ms=100"}));
  ASSERT_EQ(std::system("lab-cable 0 in && lab-cable 1 in"), 0);
}

TEST(Prepared, ANicServesOneNodeAtATimeBesideOtherWires) {
  const Node first({.wire = virtio});
  EXPECT_ERROR_NAMING(wire_unavailable, "another rank has the NIC", Node({.wire = virtio}));
  EXPECT_EQ(Node({.wire = "memif"}).world().size(), 1);
}

TEST(Prepared, ANodeReturnsItsHugepages) {
  const auto free_pages = [] { return proc_figure("/proc/meminfo", "HugePages_Free:"); };
  (void)Node({.wire = virtio});  // DPDK keeps some for itself
  const std::size_t before = free_pages();
  {
    const Node node({.wire = virtio});
    EXPECT_LT(free_pages(), before);
  }
  EXPECT_EQ(free_pages(), before);
}

TEST(AfterMemif, DpdkCannotStartAgainForANic) {
  const Node first({.wire = "memif"});
  EXPECT_ERROR_NAMING(wire_unavailable, "starts only once", Node({.wire = virtio}));
}

// These two run on both ranks, whose wires are in different subnets.

TEST(Misaddressed, ARankOutsideTheSubnetNeedsAGateway) {
  const std::string wire = std::getenv("ORIEL_WIRE");
  EXPECT_ERROR_NAMING(peer_unreachable,
                      "gateway=", Node({.wire = wire.substr(0, wire.find(",gateway"))}));
}

TEST(Misaddressed, TwoRanksCannotShareAnAddress) {
  const std::string wire = std::getenv("ORIEL_WIRE");
  EXPECT_ERROR_NAMING(peer_unreachable, "its own ',ip='",
                      Node({.wire = wire.substr(0, wire.find(',')) + ",ip=198.19.0.1/24"}));
}

}  // namespace
}  // namespace oriel::test
