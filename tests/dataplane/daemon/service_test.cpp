// Windows as a service, in every progress mode.
#include <gmock/gmock.h>
#include <oriel/oriel.h>

#include <csignal>
#include <fstream>

#include "tests/dataplane/daemon/service.hpp"

namespace oriel::test {
namespace {

using ::testing::HasSubstr;

INSTANTIATE_TEST_SUITE_P(, Service,
                         ::testing::Values("caller", "pinned", "caller_faults", "dataplane",
                                           "dataplane_faults"),
                         [](const auto& mode) { return mode.param; });

TEST_P(Service, ClientsComeAndGoAndShareLocksAndAtomics) {
  constexpr Word rounds = 25;
  options.max_clients = 8;
  serve_counters();
  const auto count = [](Node& node) {
    auto window = Window<Word>::open(node, "counters");
    EXPECT_EQ(window.size(0), 4);
    EXPECT_TRUE(window.local().empty());
    for (Word round = 0; round < rounds; ++round) {
      auto epoch = window.lock(0, Lock::exclusive);
      epoch.put(0, epoch.get(0) + 1);
      epoch.unlock();
      auto all = window.lock_all(Acquire::in_rank_order);
      all[0].accumulate(1, 2, Reduction::sum);
      all.flush();
    }
  };
  for (int wave = 0; wave < 3; ++wave) {
    const std::array clients{&start_client(count), &start_client(count), &start_client(count)};
    for (Child* client : clients) EXPECT_TRUE(client->passes());
  }
  run_client([](Node& node) {
    std::array<Word, 4> values{};
    Window<Word>::open(node, "counters").lock(0, Lock::shared).get(0, values);
    EXPECT_THAT(values, ::testing::ElementsAre(9 * rounds, 18 * rounds, 0, 33));
  });
}

TEST_P(Service, MessagesGoBothWaysWithEachClientOfARank) {
  constexpr unsigned clients = 4;
  options.max_clients = 2;
  serve([this](Node& node) {
    auto window = Window<Word>::serve(node, "inbox", 1);
    is_serving_.raise();
    for (unsigned client = 0; client < clients; ++client) {
      const Status status = node.world().receive(any_source, 9, {});
      EXPECT_EQ(status.source, 1 + client % 2);
      EXPECT_EQ(window.local()[0], client);
      std::vector<std::uint8_t> request(100'000);
      node.world().receive(status.source, 1, request);
      node.world().send(status.source, 2, request);
    }
    stay();
  });
  for (Word client = 0; client < clients; ++client) {
    run_client([client](Node& node) {
      EXPECT_EQ(node.world().size(), 2);
      Window<Word>::open(node, "inbox").lock(0, Lock::shared).put(0, client);
      node.world().send(0, 9, {});
      const auto request = bytes_from(100'000, unsigned(client));
      std::vector<std::uint8_t> answer(request.size());
      node.world().send(0, 1, request);
      EXPECT_EQ(node.world().receive(any_source, 2, answer).source, 0);
      EXPECT_EQ(answer, request);
    });
  }
}

TEST_P(Service, MessagesThatNobodyReceivesTakeBoundedMemory) {
  options.max_clients = 1;
  options.unexpected_limit = 0;
  const Flag have_left;
  serve([&](Node& node) {
    is_serving_.raise();
    have_left.wait();
    EXPECT_LT(node.counters().unexpected_bytes, 1'300'000);
    EXPECT_EQ(node.world().probe(any_source, 0).bytes, 4000);
  });
  EXPECT_TRUE(Child([&] {
                options.peer_timeout = std::chrono::milliseconds(250);  // for a send that waits
                const auto message = bytes_from(4000, 0);
                for (int visit = 0; visit < 40; ++visit) {
                  await([&] {
                    return error_of([&] {
                             Node node = Node::connect(address, options);
                             for (int left = 24; left > 0 && !node.world().try_send(0, 0, message);)
                               --left;
                             node.close();
                           }) != Errc::too_many_clients;
                  });
                }
              }).passes());
  have_left.raise();
}

TEST_P(Service, AClientThatParksTooMuchIsCutOffAlone) {
  if (options.faults) GTEST_SKIP() << "loss would only slow it";
  serve([this](Node& node) {
    auto window =
        Window<char>::serve(node, "held", 4096, Rights::read_only, {.receive_buffers = 1024});
    const auto held = window.lock(0, Lock::exclusive);
    stay();
  });
  run_client([](Node& node) {
    auto window = Window<char>::open(node, "held");
    const std::vector<char> page(4096);
    const auto park = [&] {
      auto epoch = window.lock(0, Lock::shared);
      for (int left = 1024; left > 0; --left) epoch.put(0, page);
      epoch.flush();
    };
    std::vector<std::jthread> threads(32);
    for (auto& thread : threads) {
      thread = std::jthread([&] { EXPECT_EQ(error_of(park), Errc::peer_lost); });
    }
  });
  run_client([](Node& node) { EXPECT_EQ(Window<char>::open(node, "held").size(0), 4096); });
}

TEST_P(Service, AWrongKeyOrNameIsRefused) {
  serve_counters();
  EXPECT_TRUE(Child([&] {
                const Job other(1);
                options.key_file = other.directory() / "key";
                EXPECT_THAT(
                    refusal(Errc::wrong_key, [&] { (void)Node::connect(address, options); }),
                    HasSubstr(address));
              }).passes());
  run_client([](Node& node) {
    EXPECT_THAT(refusal(Errc::unknown_name, [&] { (void)Window<Word>::open(node, "counter"); }),
                HasSubstr("'counter'"));
    for (const std::string& name : {std::string(), std::string(101, 'x'), std::string("a\nb")}) {
      EXPECT_THAT(refusal(Errc::invalid_argument, [&] { (void)Window<Word>::open(node, name); }),
                  HasSubstr("1 to 100"));
    }
    EXPECT_EQ(Window<Word>::open(node, "counters").lock(0, Lock::shared).get(3), 33);
  });
}

TEST_P(Service, AReadOnlyWindowRefusesEveryWrite) {
  serve_counters(Rights::read_only);
  run_client([](Node& node) {
    auto window = Window<Word>::open(node, "counters");
    const auto outcome_of = [&](Lock mode, Promise promises, const auto& act) {
      return error_of([&] {
        auto epoch = window.lock(0, mode, promises);
        act(epoch);
        epoch.unlock();
      });
    };
    for (const Promise promises : {Promise::none, Promise::no_check}) {
      const auto refuses = [&](const auto& act) {
        return outcome_of(Lock::shared, promises, act) == Errc::read_only;
      };
      EXPECT_TRUE(refuses([](auto& epoch) { epoch.put(3, 1); }));
      EXPECT_TRUE(refuses([](auto& epoch) { epoch.accumulate(3, 1, Reduction::sum); }));
      EXPECT_TRUE(refuses([](auto& epoch) { epoch.fetch_add(3, 1); }));
      EXPECT_TRUE(refuses([](auto& epoch) { epoch.compare_swap(3, 33, 1); }));
    }
    EXPECT_EQ(outcome_of(Lock::exclusive, Promise::none, [](auto&) {}), Errc::read_only);
    EXPECT_EQ(outcome_of(Lock::repair, Promise::none, [](auto&) {}), Errc::read_only);
    EXPECT_EQ(window.lock(0, Lock::shared).fetch_op(3, 0, Reduction::no_op), 33);
  });
}

TEST_P(Service, AWriterThatDiesLeavesTheWindowForOneToRepair) {
  serve_counters();
  const Flag is_held;
  Child& writer = start_client([&](Node& node) {
    auto window = Window<Word>::open(node, "counters");
    auto epoch = window.lock(0, Lock::exclusive);
    epoch.put(0, 1);
    epoch.flush();
    is_held.raise();
    ::pause();
  });
  is_held.wait();
  writer.kill();
  run_client([](Node& node) {
    auto window = Window<Word>::open(node, "counters");
    for (const Lock mode : {Lock::shared, Lock::exclusive}) {
      EXPECT_EQ(error_of([&] {
                  auto epoch = window.lock(0, mode);
                  epoch.put(1, 1);
                  epoch.unlock();
                }),
                Errc::owner_died);
    }
    const auto half_repair = [&] {
      auto epoch = window.lock(0, Lock::repair);
      epoch.put(4, 1);
    };
    EXPECT_EQ(error_of(half_repair), Errc::out_of_range);
    EXPECT_EQ(error_of([&] { window.lock(0, Lock::shared).unlock(); }), Errc::owner_died);
    EXPECT_EQ(window.lock(0, Lock::repair).get(0), 1);
    EXPECT_EQ(window.lock(0, Lock::shared).get(1), 0);
  });
}

TEST_P(Service, PastTheMostClientsIsRefusedUntilOneDies) {
  options.max_clients = 1;
  serve_counters();
  const Flag is_in;
  Child& first = start_client([&](Node& node) {
    const auto window = Window<Word>::open(node, "counters");
    is_in.raise();
    ::pause();
  });
  is_in.wait();
  const auto connect = [&] { (void)Node::connect(address, options); };
  EXPECT_TRUE(Child([&] { refusal(Errc::too_many_clients, connect); }).passes());
  first.kill();
  EXPECT_TRUE(Child([&] { await([&] { return !error_of(connect); }); }).passes());
}

TEST_P(Service, AServerThatDiesFailsItsClientsWaits) {
  Child& server = serve_counters();
  const Flag is_open;
  Child& client = start_client([&](Node& node) {
    auto window = Window<Word>::open(node, "counters");
    is_open.raise();
    EXPECT_EQ(error_of([&] { node.world().receive(any_source, any_tag, {}); }), Errc::peer_lost);
    EXPECT_EQ(error_of([&] { window.lock(0, Lock::shared).flush(); }), Errc::peer_lost);
    EXPECT_EQ(error_of([&] { (void)Window<Word>::open(node, "counters"); }), Errc::peer_lost);
  });
  is_open.wait();
  server.kill();
  EXPECT_TRUE(client.passes());
}

TEST_P(Service, AFreedWindowFailsItsClientsAndItsNameCanBeUsedAgain) {
  serve([this](Node& node) {
    auto window = Window<Word>::serve(node, "passing", 1);
    EXPECT_THAT(
        refusal(Errc::invalid_argument, [&] { (void)Window<Word>::serve(node, "passing", 1); }),
        HasSubstr("already"));
    is_serving_.raise();
    const Rank client = node.world().receive(any_source, 0, {}).source;
    window.free();
    window = Window<Word>::serve(node, "passing", 2);
    node.world().send(client, 0, {});
    stay();
  });
  run_client([](Node& node) {
    auto window = Window<Word>::open(node, "passing");
    auto epoch = window.lock(0, Lock::shared);
    epoch.fetch_add(0, 1);
    node.world().send(0, 0, {});
    node.world().receive(0, 0, {});
    EXPECT_EQ(error_of([&] { epoch.unlock(); }), Errc::window_freed);
    EXPECT_EQ(Window<Word>::open(node, "passing").size(0), 2);
  });
}

TEST_P(Service, WhatNeedsAGroupIsRefusedAtOnce) {
  serve_counters();
  run_client([](Node& node) {
    auto window = Window<Word>::open(node, "counters");
    const std::array<Rank, 1> server{0};
    EXPECT_THAT(refusal(Errc::invalid_argument, [&] { node.world().barrier(); }),
                HasSubstr("no collectives"));
    refusal(Errc::invalid_argument, [&] { (void)Window<Word>::allocate(node.world(), 1); });
    refusal(Errc::invalid_argument, [&] { (void)Window<Word>::serve(node, "mine", 1); });
    refusal(Errc::wrong_flavour, [&] { (void)window.fence(); });
    refusal(Errc::wrong_flavour, [&] { (void)window.start(server); });
    refusal(Errc::wrong_flavour, [&] { (void)window.post(server); });
    refusal(Errc::wrong_flavour, [&] { window.set_options({}); });
    refusal(Errc::wrong_flavour, [&] { window.wait_notification(0, 1); });
    refusal(Errc::wrong_flavour, [&] { window.lock(0, Lock::shared).put_notify(0, {}, 1); });
    refusal(Errc::invalid_rank, [&] { (void)window.lock(1, Lock::shared); });
    EXPECT_EQ(window.lock(0, Lock::shared).get(3), 33);
  });
}

TEST_P(Service, OrielServeExportsAWindowToACProgram) {
  const std::string key = *options.key_file;
  Command server(
      logging({"serve", "--listen", address, "--key-file", key, "--name=scratch", "--size=2MiB"}));
  EXPECT_THAT(server.read_line(), HasSubstr("2097152 bytes"));
  EXPECT_TRUE(Child([&] {
                const std::string key_option = "key_file=" + key;
                const std::array<const char*, 2> list{key_option.c_str(), nullptr};
                oriel_node* node = nullptr;
                oriel_window* window = nullptr;
                oriel_allocation* memory = nullptr;
                ASSERT_EQ(oriel_node_connect(address.c_str(), list.data(), &node), ORIEL_OK);
                EXPECT_EQ(oriel_window_open(node, "other", nullptr, &window, ORIEL_FOREVER),
                          ORIEL_UNKNOWN_NAME);
                ASSERT_EQ(oriel_window_open(node, "scratch", nullptr, &window, ORIEL_FOREVER), 0);
                ASSERT_EQ(oriel_node_allocate(node, 6, &memory), ORIEL_OK);
                void* const base = oriel_allocation_base(memory);
                const oriel_place end = oriel_at(0, (2 << 20) - 6);
                EXPECT_EQ(oriel_lock(window, 0, ORIEL_REPAIR, 0, ORIEL_FOREVER), ORIEL_OK);
                EXPECT_EQ(oriel_put(window, end, oriel_from("hello", 6), ORIEL_FOREVER), ORIEL_OK);
                EXPECT_EQ(oriel_get(window, end, oriel_into(base, 6), ORIEL_FOREVER), ORIEL_OK);
                EXPECT_EQ(oriel_unlock(window, 0, ORIEL_FOREVER), ORIEL_OK);
                EXPECT_EQ(oriel_window_free(&window, ORIEL_FOREVER), ORIEL_OK);
                EXPECT_EQ(oriel_node_free(node, ORIEL_FOREVER), ORIEL_OK);
                EXPECT_STREQ(static_cast<const char*>(base), "hello");
                oriel_allocation_free(memory);
              }).passes());
  ::kill(server.id(), SIGTERM);
  EXPECT_EQ(server.finish().status, 0);
}

}  // namespace
}  // namespace oriel::test
