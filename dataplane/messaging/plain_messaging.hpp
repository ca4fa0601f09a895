// Messaging without logging: each call is a command on the group's matcher.
#pragma once

#include "collective/group.hpp"
#include "dataplane/messaging/messaging.hpp"
#include "dataplane/messaging/node_core.hpp"
#include "dataplane/messaging/requests.hpp"

namespace oriel::dataplane {

/// It has no state of its own, so a temporary serves as well as the node's instance. The fast paths
/// are defined here, to be inlined into the public calls.
class PlainMessaging final : public Messaging {
 public:
  explicit PlainMessaging(NodeCore& node) noexcept : Messaging(node) {}

  Runtime join(const Config& config) override { return Runtime(config); }
  Runner& open_world() override { return with_hosts(node_.runtime.endpoint().world); }
  Errc await_other_ranks(std::optional<Deadline> deadline) override;
  [[nodiscard]] std::optional<Error> lost_message() const override;

  bool poll() noexcept override { return node_.executor.poll(); }
  std::shared_ptr<void> pin(MutableBytes memory) override {
    return node_.executor.call([&] { return node_.runtime.pin(memory); });
  }
  [[nodiscard]] bool shares_allocations() const override {
    return node_.runtime.relay() != nullptr;
  }

  std::uint32_t reserve_context() override {
    return node_.runtime.endpoint().groups.reserve().value_or(match::no_context);
  }
  Runner& add_group(const match::Members& members,
                    const std::vector<std::uint32_t>& first_contexts) override {
    return with_hosts(node_.runtime.endpoint().groups.add(members, first_contexts));
  }
  void release_group(Runner& group, bool is_checked) noexcept override try {
    node_.runtime.endpoint().groups.release(group_of(group), is_checked);
  } catch (const std::exception&) {
    // The heap is full, so the engine fails every connection at its next poll.
  }
  Errc run_collective(Runner& group, Deadline deadline,
                      const std::function<Errc(Runner&)>& start) override;
  Completion& start_collective(Runner& group, const collective::Arguments& arguments) override;

  /// The fast path of a blocking send, for the lock's bias owner. False means that nothing was
  /// sent.
  bool send_if_cheap(Runner& group, Rank to, Tag tag, Bytes data) {
    return node_.executor.call_if_cheap([&] {
      if (!matcher_of(group).send_alone(to, tag, data)) return false;
      node_.runtime.engine().transmit();
      return true;
    });
  }
  Errc try_send(Runner& group, Rank to, Tag tag, Bytes data) noexcept override {
    return try_twice(node_.executor,
                     [=, &matcher = matcher_of(group)] { return matcher.try_send(to, tag, data); });
  }
  [[gnu::always_inline]] Completion* start_send(Runner& group, Rank to, Tag tag, Bytes data,
                                                SendMode mode, Deadline /*deadline*/) override {
    switch (mode) {
      case SendMode::blocking:
        return start_send_in<SendMode::blocking>(group, to, tag, data);
      case SendMode::asynchronous:
        return start_send_in<SendMode::asynchronous>(group, to, tag, data);
      default:
        return start_send_in<SendMode::synchronous>(group, to, tag, data);
    }
  }
  Completion* start_send(Runner& group, Rank to, Tag tag, Bytes data,
                         const datatype::Typemap& typemap, SendMode mode,
                         Deadline deadline) override;
  Completion* start_reply(Runner& group, const Status& to, Tag tag, Bytes data,
                          const datatype::Typemap* typemap, SendMode mode,
                          Deadline deadline) override;
  [[gnu::always_inline]] Status receive(Runner& group, Rank from, Tag tag, MutableBytes buffer,
                                        Deadline deadline) override {
    match::Matcher& matcher = matcher_of(group);
    Status status{from, tag, 0};
    if (receive_directly(node_, matcher, status, buffer, deadline)) return status;
    return finish_request(node_, deadline,
                          [=, &matcher] { return &matcher.receive(from, tag, buffer); });
  }
  [[gnu::always_inline]] Completion& start_receive(Runner& group, Rank from, Tag tag,
                                                   MutableBytes buffer) override {
    return *node_.executor.call(
        [=, &matcher = matcher_of(group)] { return &matcher.receive(from, tag, buffer); });
  }
  Completion& start_receive(Runner& group, Rank from, Tag tag, MutableBytes buffer,
                            SharedTypemap typemap) override;

  Errc probe(Runner& group, const Status& pattern, Deadline deadline, Status& found,
             Completion** claim) override;
  Errc try_probe(Runner& group, const Status& pattern, Status& found,
                 Completion** claim) noexcept override;
  Errc view_claimed(Completion& claim, Deadline deadline, Bytes& payload) override;
  void receive_claimed(Completion& claim, std::size_t size, MutableBytes buffer,
                       SharedTypemap typemap) override;

 private:
  Runner& with_hosts(Runner& group) const {
    group.set_hosts(node_.runtime.hosts());
    return group;
  }
  static collective::Group& group_of(Runner& group) noexcept {
    return static_cast<collective::Group&>(group);
  }
  static match::Matcher& matcher_of(Runner& group) noexcept { return group_of(group).messages(); }

  /// See `match::Receiver::receive_directly`.
  [[gnu::flatten]] static bool receive_directly(NodeCore& node, match::Matcher& matcher,
                                                Status& status, MutableBytes buffer,
                                                Deadline deadline) {
    return node.executor.call_if_cheap([&] {
      DirectWait wait(node.executor, deadline);
      return matcher.receive_directly(status, buffer, wait);
    });
  }

  /// With the mode as one more capture, the compiler would build the command in memory.
  template <SendMode Mode>
  [[gnu::always_inline]] Completion* start_send_in(Runner& group, Rank to, Tag tag, Bytes data) {
    return node_.executor.call([=, &node = node_, &matcher = matcher_of(group)] {
      return inject_or_enqueue(node, matcher, to, tag, data, Mode);
    });
  }

  /// Injects an eager message straight into a frame if it can, and then returns null. Any other
  /// message, such as a rendezvous, joins the backlog of its `match::Sender`. Needs the engine.
  [[gnu::always_inline]] static match::Send* inject_or_enqueue(NodeCore& node,
                                                               match::Matcher& matcher, Rank to,
                                                               Tag tag, Bytes data, SendMode mode) {
    if (mode == SendMode::synchronous || !matcher.send_now(to, tag, data)) {
      return &matcher.send(to, tag, data, mode == SendMode::synchronous);
    }
    if (mode == SendMode::blocking) node.runtime.engine().transmit();
    return nullptr;
  }
};

/// Returns `call(messaging)`. A plain node's is passed by its final type, so that the call is
/// direct and can be inlined.
template <class Call>
[[gnu::always_inline]] inline decltype(auto) with_messaging(NodeCore& node, Call call) {
  if (!node.is_plain) [[unlikely]]
    return call(*node.messaging);
  PlainMessaging plain(node);
  return call(plain);
}

}  // namespace oriel::dataplane
