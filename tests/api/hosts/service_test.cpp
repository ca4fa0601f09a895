// Servers and clients at host names and IP addresses, with nothing set but a key.
#include "tests/api/hosts/hosts.hpp"

namespace oriel::test {
namespace {

using namespace std::chrono_literals;

/// A server with a window that holds `value`.
struct Server {
  Server(const std::string& address, const Options& options, int value = 7)
      : node(Node::listen(address, options)), window(Window<int>::serve(node, "value", 1)) {
    window.lock(0, Lock::exclusive).put(0, value);
  }

  Node node;
  Window<int> window;
};

int value_at(const std::string& address, const Options& options) {
  Node client = Node::connect(address, options);
  return Window<int>::open(client, "value").lock(0, Lock::shared).get(0);
}

class Service : public OnOwnHosts {
 protected:
  void as_ordinary_user(const std::function<void()>& body) {
    EXPECT_TRUE(Child([&] {
                  become_ordinary_user();
                  body();
                }).passes());
  }
};

TEST_F(Service, OneProcessServesAndConnectsWithNoDataplaneAndNoPrivilege) {
  add_names("127.0.0.1 mixed\n198.18.0.9 mixed");
  as_ordinary_user([&] {
    for (const auto& [listen, dial] :
         std::vector<std::pair<std::string, std::string>>{{"127.0.0.1", "127.0.0.1"},
                                                          {"127.0.0.1", "localhost"},
                                                          {"[::1]", "[::1]"},
                                                          {"[::1]", "localhost"},
                                                          {"localhost", "localhost"},
                                                          {"localhost", "127.0.0.1"},
                                                          {"0.0.0.0", "localhost"},
                                                          {"0.0.0.0", "127.0.0.2"},
                                                          {"[::]", "localhost"},
                                                          {"[::]", "127.0.0.1"},
                                                          {"[::]", "[::1]"},
                                                          {"mixed", "mixed"}}) {
      const Server server(listen + ":7000", keyed());
      EXPECT_EQ(value_at(dial + ":7000", keyed()), 7) << listen << " from " << dial;
    }
  });
}

TEST_F(Service, AClientKeepsToOneOfTwoServersThatShareAName) {
  as_ordinary_user([&] {
    const Server first("[::1]:7000", keyed(), 1);
    const Server second("127.0.0.1:7000", keyed(), 2);
    for (int turn = 0; turn < 10; ++turn) {
      const int value = value_at("localhost:7000", keyed());
      EXPECT_TRUE(value == 1 || value == 2) << value;
    }
  });
}

TEST_F(Service, AClientWaitsForAServerAtAnyAddressOfItsName) {
  add_hosts();
  add_cable("eth0", "198.18.0.1/24", "198.18.0.2/24");
  add_names("198.18.0.7 shop\n198.19.0.1 shop\n198.18.0.1 shop");
  start([&] {
    enter("b");
    become_ordinary_user();
    Node client = Node::connect("shop:7000", keyed());
    client.world().send(0, 0, std::span("hello"));
  });
  start([&] {
    enter("b");
    await([] { return count_udp_sockets() != 0; });
    enter("a");
    become_ordinary_user();
    Node server = Node::listen("shop:7000", keyed());
    std::string text(6, '\0');
    server.world().receive(any_source, 0, text);
    EXPECT_STREQ(text.c_str(), "hello");
  });
  expect_all_to_pass();
}

TEST_F(Service, AServerAtItsHostsNameOnDebianAnswersOtherHosts) {
  add_hosts();
  add_cable("eth0", "198.18.0.1/24", "198.18.0.2/24");
  add_names("127.0.1.1 shop");
  Options hasty = keyed();
  hasty.join_timeout = 5s;
  start([&] {
    enter("a");
    const Server server("shop:7000", keyed());
    EXPECT_EQ(value_at("shop:7000", hasty), 7);
    enter("b");
    EXPECT_EQ(value_at("198.18.0.1:7000", hasty), 7);
  });
  expect_all_to_pass();
}

TEST_F(Service, ADataplaneOnTheDefaultWireServesAndConnectsOnUdp) {
  Options attached = keyed();
  attached.progress = start_dataplane("");
  as_ordinary_user([&] {
    const Server behind("localhost:7000", attached, 1);
    const Server linked("[::1]:7001", keyed(), 2);
    EXPECT_EQ(value_at("localhost:7000", keyed()), 1);
    EXPECT_EQ(value_at("localhost:7000", attached), 1);
    EXPECT_EQ(value_at("localhost:7001", attached), 2);
    expect_error(Errc::bad_option, {"1024"}, [&] { (void)Node::listen("0.0.0.0:80", attached); });
  });
}

TEST_F(Service, AClientOfAServerThatDiffersInEncryptionIsToldSo) {
  const auto on = [&](const char* wire) {
    Options options = keyed();
    options.wire = wire;
    return options;
  };
  as_ordinary_user([&] {
    const Server encrypted("127.0.0.1:7000", keyed());
    const Server clear("127.0.0.1:7001", on("udp,encrypt=off"));
    expect_error(Errc::encryption_mismatch, {"encrypt=off"},
                 [&] { value_at("127.0.0.1:7000", on("udp,encrypt=off")); });
    expect_error(Errc::encryption_mismatch, {"encrypt=off"},
                 [&] { value_at("127.0.0.1:7001", on("udp")); });
    EXPECT_EQ(value_at("127.0.0.1:7001", on("auto,encrypt=off")), 7);
  });
}

// With no `peer_timeout` the host answers for the server, and its port is open again.
TEST_F(Service, AClientDoesNotWaitForEverOnAServerThatRestartedOnItsPort) {
  Options patient = keyed();
  patient.peer_timeout = 0ms;
  const Flag has_connected;
  const Flag has_restarted;
  const Flag has_noticed;
  Child first([&] {
    const Server server("127.0.0.1:7000", keyed());
    has_noticed.wait();
  });
  start([&] {
    Node client = Node::connect("127.0.0.1:7000", patient);
    has_connected.raise();
    has_restarted.wait();
    expect_error(Errc::peer_lost, {}, [&] { (void)Window<int>::open(client, "value"); });
    EXPECT_EQ(value_at("127.0.0.1:7000", patient), 8);
    has_noticed.raise();
  });
  has_connected.wait();
  first.kill();
  start([&] {
    const Server successor("127.0.0.1:7000", keyed(), 8);
    has_restarted.raise();
    has_noticed.wait();
  });
  expect_all_to_pass();
}

TEST_F(Service, WhatCannotWorkIsNamed) {
  as_ordinary_user([&] {
    const auto listening = [&](const char* address, Errc cause, const char* words) {
      expect_error(cause, {words}, [&] { (void)Node::listen(address, keyed()); });
    };
    const Server server("127.0.0.1:7000", keyed());
    listening("localhost:7000", Errc::wire_unavailable, "7000");
    listening("198.18.0.1:7000", Errc::wire_unavailable, "198.18.0.1");
    listening("127.0.0.1:80", Errc::permission_denied, "80");
    listening("nowhere:7000", Errc::bad_option, "cannot resolve 'nowhere'");
    listening("::1:7000", Errc::bad_option, "[IPV6]:PORT");
    expect_error(Errc::bad_option, {"need a key"}, [] { (void)Node::listen("127.0.0.1:7001"); });
    expect_error(Errc::bad_option, {"nowhere"}, [&] { value_at("nowhere:7000", keyed()); });
    expect_error(Errc::wrong_key, {},
                 [&] { value_at("localhost:7000", {.key_file = scratch.path / "other-key"}); });
    Options hasty = keyed();
    hasty.join_timeout = 50ms;
    expect_error(Errc::peer_unreachable, {"localhost:7001"},
                 [&] { value_at("localhost:7001", hasty); });
  });
}

}  // namespace
}  // namespace oriel::test
