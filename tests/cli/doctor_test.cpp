// `oriel doctor`: on this machine, and on made-up trees of sysfs for devices that the lab lacks.
#include "cli/doctor/doctor.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/cli/command.hpp"
#include "tests/scratch.hpp"

namespace oriel::cli::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(Doctor, SpeaksOfEveryWireOnThisMachine) {
  const Outcome outcome = run({oriel_path(), "doctor"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.errors, "");
  for (const std::string wire : {"shm", "udp", "memif", "af_packet", "af_xdp", "pci", "verbs"}) {
    EXPECT_THAT(outcome.lines, Contains(::testing::ContainsRegex("^(not )?ready +" + wire)));
  }
}

/// Starts as root on a machine with hugepages and one NIC, which has a group to itself.
class DoctorOn : public ::testing::Test {
 protected:
  void SetUp() override {
    write("/proc/self/status", "Uid:\t0\t0\t0\t0\nCapEff:\t000001ffffffffff");
    write("/proc/self/limits", "Max locked memory         8388608              8388608     bytes");
    write("/proc/net/protocols", "PACKET 1\nXDP 1");
    write("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages", "100");
    write(nic + "class", "0x020000");
    write("/sys/kernel/iommu_groups/7/devices/0000:3b:00.0", "");
    link(nic + "iommu_group", "/sys/kernel/iommu_groups/7");
    write("/dev/vfio/vfio", "");
    write("/dev/vfio/7", "");
  }

  void write(const std::string& path, const std::string& text) {
    std::ofstream(make_room(path)) << text << '\n';
  }
  void link(const std::string& path, const std::string& target) {
    std::filesystem::create_symlink(root_ + target, make_room(path));
  }
  void become_a_user() {
    write("/proc/self/status", "Uid:\t1000\t1000\nCapEff:\t0000000000000000");
  }
  std::string report(const Words& ipv4 = {"eth0"}, const Words& ipv6_only = {}) {
    return diagnose(drivers::survey::Machine(root_), {ipv4, ipv6_only});
  }

  const std::string nic = "/sys/bus/pci/devices/0000:3b:00.0/";
  const std::string nic_is_ready = "\nready      pci:0000:3b:00.0";

 private:
  std::filesystem::path make_room(const std::string& path) {
    std::filesystem::path file = root_ + path;
    std::filesystem::create_directories(file.parent_path());
    return file;
  }

  test::Scratch scratch_;
  std::string root_ = scratch_.path;
};

TEST_F(DoctorOn, AUsersMachineNamesCapabilitiesAndMemlockWithSudo) {
  link(nic + "driver", "/vfio-pci");
  EXPECT_THAT(report({"a", "b"}), AllOf(HasSubstr("\nready      af_xdp:a af_xdp:b\n"),
                                        HasSubstr(nic_is_ready), Not(HasSubstr("sudo"))));
  become_a_user();
  EXPECT_THAT(report(), AllOf(HasSubstr("$ sudo setcap cap_net_raw+ep PROGRAM"),
                              HasSubstr("memlock limit is 8192 KiB, and a rank pins at least 48"),
                              HasSubstr("memlock limit is 8192 KiB, and a rank pins at least 32"),
                              HasSubstr("$ sudo prlimit --memlock=unlimited --pid $$")));
}

TEST_F(DoctorOn, AUsersMachineIsReadyForUdpOnEveryInterfaceWithAnAddress) {
  become_a_user();
  EXPECT_THAT(report({"a"}, {"b"}), HasSubstr("\nready      udp udp:a udp:b\n"));
  EXPECT_THAT(report({}, {"b"}), AllOf(HasSubstr("\nready      udp udp:b\n"),
                                       HasSubstr("not ready  af_packet:IFACE")));
  EXPECT_THAT(report({}), HasSubstr("\nnot ready  udp\n  - no interface is up"));
}

TEST_F(DoctorOn, AContainerKnowsThatItsRootDoesNotLiftMemlock) {
  write("/proc/self/uid_map", "         0       1000          1");
  EXPECT_THAT(report(), HasSubstr("memlock limit"));
}

TEST_F(DoctorOn, AMachineWithNoInterfaceOrXdpSaysSo) {
  write("/proc/net/protocols", "PACKET 1");
  EXPECT_THAT(report({}), AllOf(HasSubstr("no interface is up"), HasSubstr("no AF_XDP"),
                                Not(HasSubstr("no AF_PACKET"))));
}

TEST_F(DoctorOn, TheKernelsNicWarnsOfWhatUnbindingCosts) {
  link(nic + "driver", "/ice");
  EXPECT_THAT(report(), HasSubstr("may be in use in another namespace"));
  write(nic + "net/eth3/mtu", "1500");
  write("/sys/class/net/eth3/flags", "0x1002");
  EXPECT_THAT(report(), HasSubstr("binding removes eth3, which is down"));
  write("/sys/class/net/eth3/flags", "0x1003");
  EXPECT_THAT(report(), AllOf(HasSubstr("eth3 is IN USE"), HasSubstr("driver/unbind")));
}

TEST_F(DoctorOn, ANicNamesADeviceThatSharesItsGroup) {
  link(nic + "driver", "/vfio-pci");
  write("/sys/kernel/iommu_groups/7/devices/0000:3b:00.1", "");
  EXPECT_THAT(report(), HasSubstr(nic_is_ready));
  link("/sys/bus/pci/devices/0000:3b:00.1/driver", "/ice");
  EXPECT_THAT(report(), HasSubstr("shares an IOMMU group with 0000:3b:00.1, which ice drives"));
}

TEST_F(DoctorOn, ANicCountsOnlyItsOwnNodesHugepagesOfEitherSize) {
  const std::string pages = "/sys/devices/system/node/node1/hugepages/hugepages-";
  link(nic + "driver", "/vfio-pci");
  write(nic + "numa_node", "1");
  write(pages + "2048kB/nr_hugepages", "50");
  write(pages + "2048kB/free_hugepages", "4");
  EXPECT_THAT(report(), HasSubstr("$ echo 70 | tee " + pages + "2048kB/nr_hugepages"));
  write(pages + "1048576kB/free_hugepages", "1");
  EXPECT_THAT(report(), HasSubstr(nic_is_ready));
  become_a_user();
  EXPECT_THAT(report(), HasSubstr("pins at least 1024 MiB"));
}

TEST_F(DoctorOn, ANicWithoutAnIommuAsksForCapabilitiesInsteadOfMemlock) {
  link(nic + "driver", "/vfio-pci");
  write("/sys/module/vfio/parameters/enable_unsafe_noiommu_mode", "Y");
  become_a_user();
  EXPECT_THAT(
      report(),
      AllOf(HasSubstr("setcap cap_dac_read_search,cap_ipc_lock,cap_sys_admin,cap_sys_rawio+ep"),
            Not(HasSubstr("at least 48"))));
}

TEST_F(DoctorOn, ANicOnUioBehindAnIommuAsksForVfio) {
  link(nic + "driver", "/uio_pci_generic");
  write("/sys/kernel/iommu_groups/7/type", "DMA-FQ");
  EXPECT_THAT(report(), HasSubstr("bound to uio_pci_generic, not to vfio-pci"));
}

TEST_F(DoctorOn, ABifurcatedNicNeverUnbindsItOrTakesTheKernelsTraffic) {
  link(nic + "driver", "/mlx5_core");
  write(nic + "net/eth3/mtu", "1500");
  EXPECT_THAT(report(),
              AllOf(HasSubstr("modprobe -a ib_uverbs mlx5_ib"), Not(HasSubstr("unbind"))));
  write(nic + "infiniband_verbs/uverbs2/dev", "");
  EXPECT_THAT(report(), HasSubstr("/dev/infiniband/uverbs2 does not exist"));
  write("/dev/infiniband/uverbs2", "");
  write("/proc/net/route", "Iface\tDestination\neth30\t00000000");
  EXPECT_THAT(report(), HasSubstr(nic_is_ready));
  write("/proc/net/route", "Iface\tDestination\neth3\t00000000");
  EXPECT_THAT(report(), HasSubstr("eth3 is IN USE by the kernel"));
}

TEST_F(DoctorOn, ABifurcatedNicNeedsItsKernelDriverAndPagesForItsMtu) {
  write(nic + "vendor", "0x15b3");
  EXPECT_THAT(report(), AllOf(HasSubstr("not bound to mlx5_core"), Not(HasSubstr("vfio"))));
  link(nic + "driver", "/mlx5_core");
  write(nic + "net/eth3/mtu", "9000");
  write("/sys/class/net/eth3/mtu", "9000");
  write("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages", "24");
  EXPECT_THAT(report(), HasSubstr("each rank needs 41 free hugepages"));
}

TEST_F(DoctorOn, AnInterfaceWithAnOddNameQuotesIt) {
  const std::string device = "/sys/class/infiniband/rxe0/";
  write(device + "parent", "a;b'c");
  write(device + "ports/1/state", "1: DOWN");
  write(device + "ports/1/link_layer", "Ethernet");
  EXPECT_THAT(report(), HasSubstr(R"($ ip link set dev 'a;b'\''c' up)"));
}

TEST_F(DoctorOn, AnRdmaDeviceJudgesEachPort) {
  EXPECT_THAT(report(), HasSubstr("there is no RDMA device"));
  const std::string ports = "/sys/class/infiniband/mlx4_0/ports/";
  write(ports + "1/state", "4: ACTIVE");
  write(ports + "2/state", "2: INIT");
  EXPECT_THAT(report(), HasSubstr("$ modprobe ib_uverbs"));
  write("/sys/class/infiniband_verbs/uverbs0/ibdev", "mlx4_0");
  write("/dev/infiniband/uverbs0", "");
  EXPECT_THAT(report(), HasSubstr("\nready      verbs:mlx4_0,port=1\n"
                                  "not ready  verbs:mlx4_0,port=2\n"
                                  "  - the port waits for a subnet manager"));
}

}  // namespace
}  // namespace oriel::cli::testing
