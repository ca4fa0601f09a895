// A server and its clients as a test's children, in the progress mode that the test's parameter
// names.
#pragma once

#include <list>

#include "tests/dataplane/daemon/dataplane.hpp"

namespace oriel::test {

class Service : public ::testing::TestWithParam<std::string> {
 protected:
  using Body = Job::Body;

  Service() {
    options.key_file = place.directory() / "key";
    if (GetParam() == "pinned") options.progress = "pinned:" + last_cores(1);
    if (GetParam().ends_with("faults")) {
      options.faults = "drop=0.05,duplicate=0.05,reorder=0.05,corrupt=0.05";
    }
    if (GetParam().starts_with("dataplane")) {
      dataplane.emplace();
      address = "127.0.0.1:7000";
    }
  }

  /// Starts a server, and returns once `body` has called `stay`, which lasts until the test ends.
  Child& serve(const Body& body) {
    server_.emplace([&, body] {
      Node node = Node::listen(address, options);
      body(node);
    });
    is_serving_.wait();
    return *server_;
  }
  void stay() const {
    is_serving_.raise();
    may_end_.wait();
  }
  Child& serve_counters(Rights rights = Rights::read_write) {
    return serve([this, rights](Node& node) {
      auto window = Window<Word>::serve(node, "counters", 4, rights);
      window.lock(0, Lock::exclusive).put(3, 33);
      stay();
    });
  }
  Child& start_client(const Body& body) {
    return clients_.emplace_back([&, body] {
      Node node = Node::connect(address, options);
      body(node);
    });
  }
  void run_client(const Body& body) { EXPECT_TRUE(start_client(body).passes()); }

  void TearDown() override {
    may_end_.raise();
    EXPECT_TRUE(!server_ || server_->id() == 0 || server_->passes());
  }

  Job place{1};
  std::optional<Dataplane> dataplane;
  std::string address = place.directory() / "service";
  Options options;
  Flag is_serving_;

 private:
  Flag may_end_;
  std::optional<Child> server_;
  std::list<Child> clients_;
};

}  // namespace oriel::test
