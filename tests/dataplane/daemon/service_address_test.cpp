// Where a server listens, and the addresses that it refuses.
#include <gmock/gmock.h>
#include <oriel/oriel.h>

#include "drivers/public_socket.hpp"
#include "tests/dataplane/daemon/dataplane.hpp"

namespace oriel::test {
namespace {

using ::testing::HasSubstr;

TEST(ServiceFromC, ListensWhereTheEnvironmentSays) {
  const Job place(1);
  EXPECT_TRUE(
      Child([&] {
        const std::string address = "@" + place.directory().string();
        ::setenv("ORIEL_LISTEN", address.c_str(), 1);
        ::setenv("ORIEL_KEY_FILE", (place.directory() / "key").c_str(), 1);
        oriel_node* server = nullptr;
        oriel_window* window = nullptr;
        ASSERT_EQ(oriel_node_listen(nullptr, nullptr, &server), ORIEL_OK);
        ASSERT_EQ(oriel_window_serve(server, "w", 1, ORIEL_CLIENTS_ONLY_READ, nullptr, &window),
                  ORIEL_OK);
        *static_cast<char*>(oriel_window_local(window)) = 'x';
        Node client = Node::connect(address);
        auto opened = Window<char>::open(client, "w");
        EXPECT_EQ(opened.lock(0, Lock::shared).get(0), 'x');
        EXPECT_EQ(error_of([&] { opened.lock(0, Lock::exclusive).unlock(); }), Errc::read_only);
        EXPECT_EQ(oriel_window_free(&window, ORIEL_FOREVER), ORIEL_OK);
        EXPECT_EQ(oriel_node_free(server, ORIEL_FOREVER), ORIEL_OK);
      }).passes());
}

TEST(ServiceSocket, LetsClientsInPastCallersThatSayNothing) {
  const Job place(1);
  const std::string address = place.directory() / "service";
  const Options keyed{.key_file = place.directory() / "key", .max_clients = 1};
  EXPECT_TRUE(Child([&] {
                const Node server = Node::listen(address, keyed);
                std::vector<base::Descriptor> silent;
                while (silent.size() < 100) {
                  silent.push_back(drivers::dial(address, "it", Errc::peer_unreachable));
                }
                EXPECT_EQ(Node::connect(address, keyed).world().size(), 2);
              }).passes());
}

TEST(ServiceAddress, ThatCannotWorkIsNamedWithItsRemedy) {
  const Job place(1);
  const Options keyed{.key_file = place.directory() / "key"};
  const auto listening = [&](Errc cause, const std::string& address, const Options& options) {
    return refusal(cause, [&] { (void)Node::listen(address, options); });
  };
  EXPECT_THAT(listening(Errc::bad_option, "", keyed), HasSubstr("ORIEL_LISTEN"));
  EXPECT_THAT(listening(Errc::bad_option, "@name", {}), HasSubstr("ORIEL_KEY_FILE"));
  EXPECT_THAT(listening(Errc::bad_option, "somewhere", keyed), HasSubstr("IP:PORT"));
  EXPECT_THAT(
      listening(Errc::bad_option, "198.18.0.1:7000", {.wire = "shm", .key_file = keyed.key_file}),
      HasSubstr("af_xdp"));
  EXPECT_THAT(listening(Errc::wire_unavailable, *keyed.key_file, keyed), HasSubstr("not a socket"));
  EXPECT_TRUE(std::filesystem::is_regular_file(*keyed.key_file));
  EXPECT_THAT(refusal(Errc::peer_unreachable,
                      [&] { (void)Node::connect((place.directory() / "none").string(), keyed); }),
              HasSubstr("check that it runs"));

  const Dataplane dataplane;
  EXPECT_TRUE(Child([&] {
                EXPECT_THAT(listening(Errc::bad_option, "0.0.0.0:80", keyed), HasSubstr("1024"));
                const Node first = Node::listen("0.0.0.0:7000", keyed);
                EXPECT_THAT(listening(Errc::wire_unavailable, "127.0.0.1:7000", keyed),
                            HasSubstr("7000"));
              }).passes());
}

}  // namespace
}  // namespace oriel::test
