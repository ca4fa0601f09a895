#include "tests/api/hosts/hosts.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>

#include "base/descriptor.hpp"

namespace oriel::test {
namespace {

constexpr uid_t ordinary_user = 65534;

}  // namespace

void run_script(const std::string& script) {
  const std::string command = "set -e; PATH=$PATH:/usr/sbin:/sbin\n" + script;
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (std::system(command.c_str()) != 0) throw std::runtime_error("failed: " + script);
}

void expect_error(Errc cause, const std::vector<std::string>& words,
                  const std::function<void()>& action) {
  try {
    action();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Error& error) {
    const std::string what = error.what();
    EXPECT_EQ(error.code(), cause) << what;
    for (const std::string& word : words) {
      EXPECT_NE(what.find(word), std::string::npos) << "'" << word << "' is not in: " << what;
    }
  }
}

void talk_to_all(Node& node) {
  Group& world = node.world();
  const Rank me = world.rank();
  for (Rank rank = 0; rank < world.size(); ++rank) {
    if (rank != me) world.send(rank, 0, std::span(&me, 1));
  }
  for (Rank rank = 0; rank < world.size(); ++rank) {
    Rank sender = me;
    if (rank != me) world.receive(rank, 0, std::span(&sender, 1));
    EXPECT_EQ(sender, rank);
  }
  auto window = Window<Rank>::allocate(world, 1);
  const Rank next = (me + 1) % world.size();
  window.lock(next, Lock::exclusive).put(0, next + 100);
  world.barrier();
  EXPECT_EQ(window.lock(me, Lock::shared).get(0), me + 100);
}

bool shares_memory(Group& group) {
  return !error_of([&] { (void)Window<int>::allocate_shared(group, 1); });
}

int count_udp_sockets() {
  int count = 0;
  for (const char* path : {"/proc/self/net/udp", "/proc/self/net/udp6"}) {
    std::ifstream table(path);
    for (std::string line; std::getline(table, line);) count += line.find(':') != std::string::npos;
  }
  return count;
}

void become_ordinary_user() {
  ASSERT_EQ(::setgroups(0, nullptr), 0);
  ASSERT_EQ(::setresgid(ordinary_user, ordinary_user, ordinary_user), 0);
  ASSERT_EQ(::setresuid(ordinary_user, ordinary_user, ordinary_user), 0);
  ::prctl(PR_SET_DUMPABLE, 1);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void OnOwnHosts::SetUp() {
  if (::unshare(CLONE_NEWNET | CLONE_NEWNS) != 0) GTEST_SKIP() << "namespaces need root";
  run_script(fmt::format(R"(
    mount --make-rprivate /
    mkdir -p /run/netns
    mount -t tmpfs none /run/netns
    ip link set lo up
    cd {0}
    printf '::1 localhost\n127.0.0.1 localhost\n' >hosts
    echo 'hosts: files' >nsswitch.conf
    echo 'multi on' >host.conf
    for file in hosts nsswitch.conf host.conf; do
      umount /etc/$file 2>/dev/null || true
      chmod 644 $file
      mount --bind $file /etc/$file
    done
    (umask 077 && head -c 32 /dev/urandom >key && head -c 32 /dev/urandom >other-key)
    chown {1} . key other-key)",
                         scratch.path.native(), ordinary_user));
}

void OnOwnHosts::add_hosts() {
  run_script("for host in a b; do ip netns add $host; ip -n $host link set lo up; done");
}

void OnOwnHosts::add_cable(const std::string& name, const std::string& on_a,
                           const std::string& on_b) {
  std::string script =
      fmt::format("ip link add {0} netns a type veth peer name {0} netns b\n", name);
  for (const auto& [host, address] : {std::pair("a", on_a), std::pair("b", on_b)}) {
    const bool is_v6 = address.find(':') != std::string::npos;
    if (!address.empty()) {
      script += fmt::format("ip -n {} address add {} dev {} {}\n", host, address, name,
                            is_v6 ? "nodad" : "");
    }
    script += fmt::format("ip -n {} link set {} up\n", host, name);
  }
  run_script(script);
}

void OnOwnHosts::add_names(const std::string& lines) const {
  std::ofstream(scratch.path / "hosts", std::ios::app) << lines << '\n';
}

void OnOwnHosts::enter(std::string_view host) {
  const std::string path = fmt::format("/run/netns/{}", host);
  const base::Descriptor network(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (::setns(network.get(), CLONE_NEWNET) != 0) throw std::runtime_error("cannot enter " + path);
}

std::string OnOwnHosts::start_dataplane(std::string_view host) {
  const std::filesystem::path socket = scratch.path / "dataplane";
  dataplane_.emplace([&] {
    if (!host.empty()) enter(host);
    ::execl(ORIEL_COMMAND, "oriel", "dataplane", "--wire", "auto", "--cores",
            std::to_string(::sched_getcpu()).c_str(), "--socket", socket.c_str(), "--socket-mode",
            "0666", "--telemetry", "off", nullptr);
  });
  await([&] {
    std::error_code is_absent;
    return status(socket, is_absent).permissions() == std::filesystem::perms{0666};
  });
  return "dataplane:" + socket.native();
}

void OnOwnHosts::expect_all_to_pass() {
  for (Child& child : children_) {
    if (child.id() != 0) {
      EXPECT_TRUE(child.passes());
    }
  }
  children_.clear();
}

Options OnOwnHosts::rank_of(Rank rank, int size, const std::string& root) const {
  return {.rank = rank, .size = size, .key_file = keyed().key_file, .root = root};
}

}  // namespace oriel::test
