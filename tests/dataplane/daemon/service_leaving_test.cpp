// What becomes of messages and replies when a client or its server leaves.
#include <gmock/gmock.h>

#include <oriel/oriel.h>

#include <fstream>

#include "tests/dataplane/daemon/service.hpp"

namespace oriel::test {
namespace {

using ::testing::HasSubstr;

TEST_P(Service, AnAnswerNeverReachesTheNextClientOfItsRank) {
  options.max_clients = 1;
  const Flag is_second_in;
  serve([&](Node& node) {
    Group& world = node.world();
    is_serving_.raise();
    is_second_in.wait();
    EXPECT_EQ(world.receive(any_source, 1, {}).source, 1);
    EXPECT_EQ(error_of([&] { world.send(1, 1, {}); }), Errc::peer_lost);
    EXPECT_EQ(world.try_send(1, 1, {}), Errc::peer_lost);
    EXPECT_EQ(world.receive(any_source, 2, {}).source, 1);
    world.send(1, 2, {});
    stay();
  });
  run_client([](Node& node) { node.world().send(0, 1, {}); });
  run_client([&](Node& node) {
    node.world().send(0, 2, {});
    is_second_in.raise();
    EXPECT_EQ(node.world().receive(0, any_tag, {}).tag, 2);
  });
}

Rank take_order(Node& server) { return server.world().receive(any_source, 1, {}).source; }

TEST_P(Service, ARankThatIsOwedAReplyIsHeldWhileOthersComeAndGo) {
  options.max_clients = 6;
  constexpr int later_clients = 12;
  serve([this](Node& node) {
    is_serving_.raise();
    const Rank first = take_order(node);
    for (int client = 0; client < later_clients; ++client) {
      const Rank rank = take_order(node);
      EXPECT_NE(rank, first);
      EXPECT_LE(rank, 6);
      node.world().send(rank, 1, {});
    }
    EXPECT_EQ(error_of([&] { node.world().send(first, 1, {}); }), Errc::peer_lost);
    stay();
  });
  run_client([](Node& node) { node.world().send(0, 1, {}); });
  for (int client = 0; client < later_clients; ++client) {
    run_client([](Node& node) {
      node.world().send(0, 1, {});
      node.world().receive(0, 1, {});
    });
  }
}

TEST_P(Service, ARankThatIsOwedAReplyIsToldFromThoseThatSaidFarewell) {
  options.max_clients = 8;
  constexpr int later_clients = 12;
  constexpr Tag farewell = 2;
  serve([this](Node& node) {
    is_serving_.raise();
    node.world().send(take_order(node), 1, {});
    const Rank first = take_order(node);
    for (int client = 0; client < later_clients; ++client) {
      const Rank rank = take_order(node);
      EXPECT_NE(rank, first);
      node.world().send(rank, 1, {});
      node.world().receive(rank, farewell, {});
    }
    stay();
  });
  for (int client = 0; client <= later_clients; ++client) {
    run_client([client](Node& node) {
      node.world().send(0, 1, {});
      node.world().receive(0, 1, {});
      node.world().send_synchronous(0, client == 0 ? 1 : farewell, {});
    });
  }
}

TEST_P(Service, ALateReplyIsRefusedEvenIfItsRankHadToBeGivenAgain) {
  options.max_clients = 1;
  serve([this](Node& node) {
    is_serving_.raise();
    const Rank first = take_order(node);
    const Rank second = take_order(node);
    EXPECT_EQ(error_of([&] { node.world().send(first, 10, {}); }), Errc::peer_lost);
    node.world().send(second, 20, {});
    stay();
  });
  run_client([](Node& node) { node.world().send(0, 1, {}); });
  run_client([](Node& node) {
    node.world().send(0, 1, {});
    EXPECT_EQ(node.world().receive(0, any_tag, {}).tag, 20);
  });
}

// The server's message to itself stands for a third client's, which shows that it is behind.
TEST_P(Service, AMessageThatIsClaimedAndThenReadIsOwedOneAnswer) {
  options.max_clients = 1;
  serve([this](Node& node) {
    Group& world = node.world();
    is_serving_.raise();
    for (int client = 0; client < 2; ++client) world.matched_probe(any_source, 1).receive({});
    world.send(0, 1, {});
    world.receive(0, 1, {});
    EXPECT_EQ(error_of([&] { world.send(1, 10, {}); }), Errc::peer_lost);
    world.send(1, 20, {});
    stay();
  });
  run_client([](Node& node) { node.world().send(0, 1, {}); });
  run_client([](Node& node) {
    node.world().send(0, 1, {});
    EXPECT_EQ(node.world().receive(0, any_tag, {}).tag, 20);
  });
}

/// Takes five messages with tag 1, each in another way, and gives their statuses.
std::vector<Status> take_in_every_way(Node& server) {
  Group& world = server.world();
  std::vector<Status> found{world.receive(any_source, 1, {}), world.probe(any_source, 1)};
  world.receive(any_source, 1, {});
  found.push_back(world.matched_probe(any_source, 1).status());
  found.push_back(world.receive_async(any_source, 1, {}).wait());
  CompletionQueue queue(server);
  queue.add(world.receive_async(any_source, 1, {}), 0);
  Completed completed;
  queue.wait({&completed, 1});
  found.push_back(completed.status);
  return found;
}

// The server answers the new client first, so nothing but the status shows that a reply is late.
TEST_P(Service, AReplyGivesPeerLostOnceItsClientHasGoneWhoeverHasItsRank) {
  options.max_clients = 1;
  const auto large = bytes_from(100'000, 1);
  const Layout alternate = Layout::strided<std::uint8_t>(large.size() / 2, 1, 2);
  serve([&](Node& node) {
    Group& world = node.world();
    is_serving_.raise();
    const std::vector<Status> first = take_in_every_way(node);
    const std::vector<Status> second = take_in_every_way(node);
    EXPECT_EQ(first[0].source, second[0].source);
    EXPECT_NE(first[0].client, second[0].client);
    for (std::size_t way = 0; way < first.size(); ++way) {
      const Status& late = first[way];
      EXPECT_EQ(late.client, first[0].client);
      world.reply(second[way], 20, {});
      EXPECT_EQ(error_of([&] { world.reply(late, 10, {}); }), Errc::peer_lost);
      EXPECT_EQ(error_of([&] { world.reply_async(late, 10, large).wait(); }), Errc::peer_lost);
      EXPECT_EQ(error_of([&] { world.reply(late, 10, large, alternate); }), Errc::peer_lost);
    }
    EXPECT_EQ(error_of([&] { world.reply({.source = 1}, 10, {}); }), Errc::invalid_argument);
    world.reply_async(second[0], 21, large, alternate).wait();
    stay();
  });
  const auto ask = [](Node& node) {
    for (int way = 0; way < 5; ++way) node.world().send(0, 1, {});
  };
  run_client(ask);
  run_client([&](Node& node) {
    ask(node);
    for (int way = 0; way < 5; ++way) EXPECT_EQ(node.world().receive(0, any_tag, {}).tag, 20);
    std::vector<std::uint8_t> inbox(large.size() / 2);
    const Status last = node.world().receive(0, any_tag, inbox);
    EXPECT_EQ(last.tag, 21);
    EXPECT_EQ(last.client, 0);
    EXPECT_EQ(inbox.back(), large[large.size() - 2]);
  });
}

TEST_P(Service, AReplyInCIsForTheClientInItsStatus) {
  const std::string key = "key_file=" + *options.key_file;
  Child server([&] {
    const std::array<const char*, 3> list{key.c_str(), "max_clients=1", nullptr};
    oriel_node* node = nullptr;
    ASSERT_EQ(oriel_node_listen(address.c_str(), list.data(), &node), ORIEL_OK);
    is_serving_.raise();
    oriel_group* world = oriel_node_world(node);
    std::array<oriel_status, 2> orders{};
    for (oriel_status& order : orders) {
      ASSERT_EQ(
          oriel_receive(world, ORIEL_ANY_SOURCE, 1, oriel_into(nullptr, 0), &order, ORIEL_FOREVER),
          0);
    }
    const auto& [first, second] = orders;
    const oriel_source nothing = oriel_from(nullptr, 0);
    oriel_request request;
    EXPECT_EQ(oriel_reply_async(world, &second, 20, nothing, &request), ORIEL_OK);
    EXPECT_EQ(oriel_wait(&request, nullptr, ORIEL_FOREVER), ORIEL_OK);
    EXPECT_EQ(oriel_reply(world, &first, 10, nothing, ORIEL_FOREVER), ORIEL_PEER_LOST);
    EXPECT_EQ(oriel_reply(world, nullptr, 10, nothing, ORIEL_FOREVER), ORIEL_INVALID_ARGUMENT);
    EXPECT_EQ(oriel_reply(world, &second, 21, nothing, ORIEL_FOREVER), ORIEL_OK);
    EXPECT_EQ(oriel_node_free(node, ORIEL_FOREVER), ORIEL_OK);
  });
  is_serving_.wait();
  run_client([](Node& node) { node.world().send_synchronous(0, 1, {}); });
  run_client([](Node& node) {
    node.world().send(0, 1, {});
    for (const Tag tag : {20, 21}) EXPECT_EQ(node.world().receive(0, any_tag, {}).tag, tag);
  });
  EXPECT_TRUE(server.passes());
}

TEST_P(Service, ClientsWhoseLastMessageNeedsNoReplyAllGetTheirs) {
  options.max_clients = 2;
  constexpr int clients = 6;
  serve([this](Node& node) {
    is_serving_.raise();
    for (int client = 0; client < clients; ++client) {
      const Rank rank = take_order(node);
      node.world().send(rank, 1, {});
      node.world().receive(rank, 1, {});
    }
    stay();
  });
  for (int client = 0; client < clients; ++client) {
    run_client([](Node& node) {
      node.world().send(0, 1, {});
      node.world().receive(0, 1, {});
      node.world().send(0, 1, {});
    });
  }
}

TEST_P(Service, AScopedPutThatIsRefusedEndsItsClientUnsuccessfully) {
  serve_counters(Rights::read_only);
  const std::string errors = place.directory() / "errors";
  Child& client = start_client([&](Node& node) {
    ASSERT_NE(std::freopen(errors.c_str(), "w", stderr), nullptr);
    Window<Word>::open(node, "counters").lock(0, Lock::shared).put(0, 1);
  });
  EXPECT_FALSE(client.passes());
  std::string said;
  std::getline(std::ifstream(errors), said);
  EXPECT_THAT(said,
              HasSubstr("no call collected: an earlier epoch's unlock on rank 0: clients may"));
}

TEST_P(Service, AServerIsNotEndedByClientsThatDieWithItsReplies) {
  const Flag has_replied;
  const Flag is_dead;
  Child& server = serve([&](Node& node) {
    is_serving_.raise();
    const Rank client = take_order(node);
    (void)node.world().send_synchronous_async(client, 1, {});
    has_replied.raise();
    is_dead.wait();
  });
  Child& client = start_client([](Node& node) {
    node.world().send(0, 1, {});
    ::pause();
  });
  has_replied.wait();
  client.kill();
  is_dead.raise();
  EXPECT_TRUE(server.passes());
}

TEST_P(Service, ALeavingClientDeliversASendThatItGaveUp) {
  const auto large = bytes_from(100'000, 1);
  const Flag is_leaving;
  serve([&](Node& node) {
    is_serving_.raise();
    is_leaving.wait();
    std::vector<std::uint8_t> inbox(large.size());
    node.world().receive(any_source, 1, inbox);
    EXPECT_EQ(inbox, large);
    stay();
  });
  run_client([&](Node& node) {
    (void)node.world().send_async(0, 1, large);
    is_leaving.raise();
  });
}

TEST_P(Service, ASendThatTheServerNeverReceivesFailsItsClientsClose) {
  serve_counters();
  options.peer_timeout = std::chrono::seconds(1);
  run_client([](Node& node) {
    EXPECT_EQ(error_of([&] { node.world().send_synchronous(0, 6, {}, Deadline::immediate()); }),
              Errc::timed_out);
    const Request held = node.world().send_synchronous_async(0, 7, {});
    EXPECT_THAT(refusal(Errc::peer_lost, [&] { node.close(); }), HasSubstr("tag 7"));
  });
}

// With no standby thread, the client cannot hear of the server's leaving before it sends.
TEST_P(Service, ALastSendThatMissesALeavingServerEndsItsClientUnsuccessfully) {
  const Flag is_in;
  const Flag has_left;
  Child& server = serve([&](Node& node) {
    is_serving_.raise();
    take_order(node);
    is_in.wait();
  });
  options.progress = (dataplane ? dataplane->progress_mode() : "caller") + ",standby=off";
  const std::string errors = place.directory() / "errors";
  Child& client = start_client([&](Node& node) {
    ASSERT_NE(std::freopen(errors.c_str(), "w", stderr), nullptr);
    node.world().send_synchronous(0, 1, {});
    is_in.raise();
    has_left.wait();
    node.world().send(0, 2, {});
  });
  EXPECT_TRUE(server.passes());
  has_left.raise();
  EXPECT_FALSE(client.passes());
  std::string said;
  std::getline(std::ifstream(errors), said);
  EXPECT_THAT(said, HasSubstr("no call collected: the last messages to rank 0 may not have"));
}

TEST_P(Service, AClientWhoseMessagesAllArrivedSaysNothingWhenItsServerLeavesFirst) {
  const Flag has_left;
  Child& server = serve([&](Node& node) {
    is_serving_.raise();
    node.world().receive(take_order(node), 2, {});
  });
  Child& client = start_client([&](Node& node) {
    node.world().send(0, 1, {});
    node.world().send(0, 2, {});
    has_left.wait();
  });
  EXPECT_TRUE(server.passes());
  has_left.raise();
  EXPECT_TRUE(client.passes());
}

// Its dataplane would acknowledge messages that nobody is left to receive.
TEST_P(Service, AServerThatHasClosedAdmitsNoClient) {
  serve([this](Node& node) {
    node.close();
    stay();
  });
  options.join_timeout = std::chrono::milliseconds(200);
  Child client([this] {
    EXPECT_EQ(error_of([this] { (void)Node::connect(address, options); }), Errc::peer_unreachable);
  });
  EXPECT_TRUE(client.passes());
}

TEST_P(Service, AStoppedClientDoesNotKeepItsServerFromLeaving) {
  options.peer_timeout = std::chrono::seconds(1);
  const Flag has_order;
  const Flag is_stopped;
  Child& server = serve([&](Node& node) {
    is_serving_.raise();
    const Rank client = take_order(node);
    has_order.raise();
    is_stopped.wait();
    node.world().send(client, 1, {});
  });
  Child& client = start_client([](Node& node) {
    node.world().send(0, 1, {});
    ::pause();
  });
  has_order.wait();
  client.stop();
  is_stopped.raise();
  EXPECT_TRUE(server.passes());
}

TEST_P(Service, ALastSendToAServerThatDiesIsReportedUnlessTheClientWasTold) {
  Child& server = serve_counters();
  const Flag is_stopped;
  const std::array<Flag, 2> is_in;
  const std::array<Flag, 2> has_sent;
  std::vector<Child*> clients;
  for (const bool is_told : {false, true}) {
    clients.push_back(&start_client([&, is_told](Node& node) {
      (void)Window<Word>::open(node, "counters");
      is_in[is_told ? 1 : 0].raise();
      is_stopped.wait();
      // Through a dataplane, a short message would be acknowledged for the stopped server.
      dataplane ? void(node.world().send_synchronous_async(0, 1, {})) : node.world().send(0, 1, {});
      has_sent[is_told ? 1 : 0].raise();
      if (!is_told) {
        EXPECT_EQ(error_of([&] { node.close(); }), Errc::peer_lost);
      } else {
        EXPECT_EQ(error_of([&] { node.world().receive(0, 1, {}); }), Errc::peer_lost);
      }
    }));
  }
  for (const Flag& flag : is_in) flag.wait();
  server.stop();
  is_stopped.raise();
  for (const Flag& flag : has_sent) flag.wait();
  server.kill();
  for (Child* client : clients) EXPECT_TRUE(client->passes());
}

}  // namespace
}  // namespace oriel::test
