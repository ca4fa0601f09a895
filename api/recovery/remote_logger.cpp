#include "api/recovery/remote_logger.hpp"

#include <fmt/core.h>

#include "api/recovery/logger_protocol.hpp"
#include "api/state.hpp"
#include "base/heap.hpp"

namespace oriel::detail {
namespace {

[[noreturn]] void blame_logger(const std::string& address, std::string_view words) {
  throw Error(Errc::log_failed, fmt::format("the event logger at '{}': {}", address, words));
}

dataplane::Config config_for(const std::string& address, const Options& options) {
  auto config = dataplane::Config::from(options, transport::Role::client, address);
  config.recovery_directory.clear();
  return config;
}

class RemoteLogger final : public recovery::EventLogger {
 public:
  RemoteLogger(const std::string& address, const Options& options, std::string log_name)
      : address_(address),
        log_name_(std::move(log_name)),
        node_(connect(config_for(address, options))) {}

  [[nodiscard]] std::string name() const override { return log_name_ + " at " + address_; }

  std::vector<recovery::NumberedDeterminant> read() override {
    Message reply = ask(LoggerTag::open, log_name_);
    std::vector<recovery::NumberedDeterminant> events(reply.status().bytes / sizeof events[0]);
    if (events.empty()) blame_logger(address_, "it is another kind of server");
    reply.receive(events);
    return events;
  }

  void append(const recovery::Determinant& event) override {
    unsent_.push_back(event);
    if (unsent_.size() == eager_limit / sizeof event) secure();
  }
  void secure() override {
    if (unsent_.empty()) return;
    ask(LoggerTag::append, unsent_);
    unsent_.clear();
  }
  void drop(recovery::Number first, recovery::Number end) override {
    const std::array<recovery::Le64, 2> run{first, end};
    ask(LoggerTag::drop, run);
  }
  void erase() override { ask(LoggerTag::erase, {}); }

 private:
  Message ask(LoggerTag request, ConstBuffer body) {
    constexpr std::chrono::minutes patience(1);
    const base::ReserveScope scope(base::UseReserve::in_engine);  // also within `call_system`
    std::string reason;
    try {
      node_.world().send(0, static_cast<Tag>(request), body, patience);
      Message reply = node_.world().matched_probe(0, any_tag, patience);
      if (reply.status().tag == static_cast<Tag>(LoggerTag::done)) return reply;
      reason.resize(reply.status().bytes);
      reply.receive(reason, patience);
    } catch (const Error& error) {
      reason = error.what();
    }
    blame_logger(address_, reason);
  }

  std::string address_;
  std::string log_name_;
  Node node_;
  std::vector<recovery::Determinant> unsent_;
};

}  // namespace

std::unique_ptr<recovery::EventLogger> connect_to_logger(const std::string& address,
                                                         const Options& options,
                                                         std::string log_name) {
  const base::ReserveScope scope(base::UseReserve::in_engine);
  try {
    return std::make_unique<RemoteLogger>(address, options, std::move(log_name));
  } catch (const Error& error) {
    blame_logger(address, error.what());
  }
}

}  // namespace oriel::detail
