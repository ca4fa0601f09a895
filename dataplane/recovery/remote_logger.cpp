#include "dataplane/recovery/remote_logger.hpp"

#include <fmt/core.h>

#include "base/call_system.hpp"
#include "base/heap.hpp"
#include "dataplane/messaging/errors.hpp"
#include "dataplane/messaging/leave.hpp"
#include "dataplane/messaging/requests.hpp"

namespace oriel::dataplane {
namespace {

[[noreturn]] void throw_logger_error(const std::string& address, std::string_view message) {
  throw Error(Errc::log_failed, fmt::format("the event logger at '{}': {}", address, message));
}

std::unique_ptr<NodeCore> make_logger_client(const std::string& address, const Options& options) {
  auto config = Config::from(options, transport::Role::client, address);
  config.recovery_directory.clear();
  auto node = base::call_system([&] { return std::make_unique<NodeCore>(config); });
  connect_to_server(*node, config.address);
  return node;
}

class RemoteLogger final : public recovery::EventLogger {
 public:
  RemoteLogger(const std::string& address, const Options& options, std::string log_name)
      : address_(address),
        log_name_(std::move(log_name)),
        node_(make_logger_client(address, options)) {}
  ~RemoteLogger() override {
    const base::ReserveScope scope(base::UseReserve::always);
    leave_and_close(*node_, std::nullopt, [] {});
  }

  [[nodiscard]] std::string name() const override { return log_name_ + " at " + address_; }

  std::vector<recovery::NumberedDeterminant> read() override {
    const std::vector<std::byte> reply = ask(LoggerTag::open, log_name_);
    std::vector<recovery::NumberedDeterminant> determinants(reply.size() / sizeof determinants[0]);
    if (determinants.empty() || reply.size() % sizeof determinants[0] != 0)
      throw_logger_error(address_, "it is another kind of server");
    copy_bytes(std::as_writable_bytes(std::span(determinants)).data(), reply);
    return determinants;
  }

  void append(const recovery::Determinant& determinant) override {
    if (is_erased_) return;
    unsent_.push_back(determinant);
    if (unsent_.size() == eager_limit / sizeof determinant) make_stable();
  }
  void make_stable() override {
    if (unsent_.empty()) return;
    ask(LoggerTag::append, unsent_);
    unsent_.clear();
  }
  void drop(recovery::Number first, recovery::Number end) override {
    const std::array<recovery::Le64, 2> range{first, end};
    ask(LoggerTag::drop, range);
  }
  void erase() override {
    is_erased_ = true;
    unsent_.clear();
    ask(LoggerTag::erase, {});
  }

 private:
  /// Returns the body of the reply.
  std::vector<std::byte> ask(LoggerTag request, ConstBuffer body) {
    constexpr std::chrono::minutes timeout(1);
    const base::ReserveScope scope(base::UseReserve::in_engine);  // also within `call_system`
    Messaging& messaging = *node_->messaging;
    collective::CollectiveRunner& world = node_->world_runner;
    std::string reason;
    try {
      base::Completion* send =
          messaging.start_send(world, transport::server_rank, static_cast<Tag>(request),
                               body.bytes(), Messaging::SendMode::blocking, timeout);
      if (send != nullptr) wait_for(*node_, *send, timeout);
      const Status pattern{transport::server_rank, any_tag};
      Status found;
      const Errc outcome = messaging.probe(world, pattern, timeout, found, nullptr);
      if (outcome != success) throw receive_error(outcome, "probe for", pattern);
      std::vector<std::byte> reply(found.bytes);
      messaging.receive(world, found.source, found.tag, reply, timeout);
      if (found.tag == static_cast<Tag>(LoggerTag::done)) return reply;
      reason.assign(reinterpret_cast<const char*>(reply.data()), reply.size());
    } catch (const Error& failure) {
      reason = failure.what();
    }
    throw_logger_error(address_, reason);
  }

  std::string address_;
  std::string log_name_;
  std::unique_ptr<NodeCore> node_;
  std::vector<recovery::Determinant> unsent_;
  bool is_erased_ = false;
};

}  // namespace

std::unique_ptr<recovery::EventLogger> connect_to_logger(const std::string& address,
                                                         const Options& options,
                                                         std::string log_name) {
  const base::ReserveScope scope(base::UseReserve::in_engine);
  try {
    return std::make_unique<RemoteLogger>(address, options, std::move(log_name));
  } catch (const Error& failure) {
    throw_logger_error(address, failure.what());
  }
}

}  // namespace oriel::dataplane
