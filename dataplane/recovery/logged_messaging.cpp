// Logged messaging: start-up, checkpoints and groups.
#include "dataplane/recovery/logged_messaging.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/call_system.hpp"
#include "dataplane/messaging/errors.hpp"

namespace oriel::dataplane {

std::unique_ptr<LoggedMessaging> LoggedMessaging::make(NodeCore& node, const Config& config) {
  static std::atomic_flag has_been_made;
  if (config.role != transport::Role::rank) {
    throw Error(Errc::not_recoverable,
                "under --recover a rank is no server or client, since the other side would see its "
                "replay as new requests");
  }
  if (has_been_made.test_and_set()) {
    throw Error(Errc::not_recoverable,
                "under --recover a rank joins its job once; use one Node for the whole run");
  }
  auto control_page = recovery::JobControlPage::open(config.recovery_directory);
  try {
    return std::make_unique<LoggedMessaging>(node, config);
  } catch (const Error& failure) {
    control_page.set_abort_reason(fmt::format("rank {}: {}", config.rank, failure.what()));
    throw;
  }
}

void LoggedMessaging::require(Feature feature) const {
  switch (feature) {
    case Feature::windows:
      throw Error(Errc::not_recoverable,
                  "under --recover there are no windows, since no log has what others write to "
                  "them; use messages, or run without --recover");
    case Feature::gathered_groups:
      raise(Errc::not_recoverable, "making a group through a callback");
    case Feature::queue_descriptors:
      throw Error(Errc::not_recoverable,
                  "under --recover a completion queue has no descriptor, since no log has when it "
                  "was readable; use CompletionQueue::wait");
  }
}

void LoggedMessaging::refuse_second_receiver() {
  const Error refusal(Errc::not_recoverable,
                      "under --recover only one thread at a time may receive, probe, test or wait, "
                      "or be in a collective, since no replay could repeat their order");
  node_.executor.call([&] { incarnation_.fail(refusal); });
  throw Error(refusal);
}

std::optional<std::vector<std::byte>> LoggedMessaging::restore() {
  const ReceiveScope scope(*this);
  return call([&] { return incarnation_.restore(); });
}

// The file is written outside the engine, which goes on serving the other ranks.
void LoggedMessaging::checkpoint(Bytes state) {
  const ReceiveScope scope(*this);
  const recovery::Checkpoint checkpoint = call([&] { return incarnation_.prepare_checkpoint(); });
  base::call_system([&] { checkpoint.write(incarnation_.checkpoint_path(), state); });
  call([&] { incarnation_.on_checkpoint(checkpoint); });
}

std::uint32_t LoggedMessaging::reserve_context() {
  const recovery::Context next = incarnation_.next_context();
  return next < recovery::context_limit ? next : match::no_context;
}

// A logged group has the same context on all its ranks, and the greatest is free on each.
Messaging::Runner& LoggedMessaging::add_group(const match::Members& members,
                                              const std::vector<std::uint32_t>& first_contexts) {
  return incarnation_.add_group(members, std::ranges::max(first_contexts));
}

}  // namespace oriel::dataplane
