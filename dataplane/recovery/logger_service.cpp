// The server side of `oriel logger`.
#include <fmt/format.h>
#include <poll.h>

#include "base/call_system.hpp"
#include "base/directory.hpp"
#include "base/scope_exit.hpp"
#include "dataplane/messaging/errors.hpp"
#include "dataplane/recovery/remote_logger.hpp"

namespace oriel::dataplane {
namespace {

class LoggerService {
 public:
  LoggerService(NodeCore& node, recovery::FilePath directory)
      : messaging_(*node.messaging),
        world_(node.world_runner),
        directory_(std::move(directory)),
        logs_(world_.membership().size) {}

  /// Serves one request, if any comes by the deadline. Throws if the node itself has failed.
  void serve_next(Deadline deadline) {
    Status request;
    base::Completion* claim = nullptr;
    const Status pattern{any_source, any_tag};
    const Errc outcome = messaging_.probe(world_, pattern, deadline, request, &claim);
    if (outcome == Errc::dataplane_lost || outcome == Errc::out_of_memory)
      throw receive_error(outcome, "probe for", pattern);
    if (outcome != success) return;
    const base::ScopeExit release{[&] { messaging_.give_up(*claim); }};
    try {
      Bytes body;
      const Errc fetched = messaging_.view_claimed(*claim, std::chrono::seconds(1), body);
      if (fetched != success) raise(fetched, describe("fetch from", request));
      const auto determinants =
          execute(logs_[request.source], static_cast<LoggerTag>(request.tag), body);
      reply(request, LoggerTag::done, determinants);
    } catch (const Error& failure) {
      logs_[request.source].reset();
      reply(request, LoggerTag::refused, std::string_view(failure.what()));
    }
  }

 private:
  using OpenLog = std::optional<recovery::FileEventLogger>;

  // A send that is given up goes on from a private copy, so no client can hold up another.
  void reply(const Status& request, LoggerTag tag, ConstBuffer body) {
    base::Completion* send =
        messaging_.start_reply(world_, request, static_cast<Tag>(tag), body.bytes(), nullptr,
                               Messaging::SendMode::blocking, {});
    if (send != nullptr) messaging_.give_up(*send);
  }

  std::vector<recovery::NumberedDeterminant> execute(OpenLog& log, LoggerTag request, Bytes body) {
    if (request == LoggerTag::open) {
      const std::string_view name(reinterpret_cast<const char*>(body.data()), body.size());
      return base::call_system([&] { return open(log, name); });
    }
    if (!log) throw Error(Errc::log_failed, "another process has taken this rank's log");
    if (request == LoggerTag::append && body.size() % sizeof(recovery::Determinant) == 0) {
      while (const auto* determinant = take<recovery::Determinant>(body)) log->append(*determinant);
    } else if (const auto* range = take<std::array<recovery::Le64, 2>>(body);
               request == LoggerTag::drop && range != nullptr) {
      log->drop(range->front(), range->back());
    } else if (request == LoggerTag::erase) {
      base::remove_directory(log->name());
      log.reset();
    } else {
      throw Error(Errc::protocol_violation, "it knows no such request; use one release for both");
    }
    return {};
  }

  std::vector<recovery::NumberedDeterminant> open(OpenLog& log, std::string_view name) {
    constexpr std::size_t longest_name = 100;
    if (name.empty() || name.size() > longest_name ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string_view::npos) {
      throw Error(Errc::invalid_argument,
                  fmt::format("{:?} is no name for a log", name.substr(0, longest_name)));
    }
    const recovery::FilePath path = directory_ / name;
    for (OpenLog& other : logs_) {
      if (other && other->name() == path) other.reset();
    }
    return log.emplace(path).read();
  }

  Messaging& messaging_;
  collective::CollectiveRunner& world_;
  recovery::FilePath directory_;
  std::vector<OpenLog> logs_;  // by client
};

}  // namespace

void serve_as_logger(NodeCore& node, const std::string& directory, int stop) {
  constexpr std::chrono::milliseconds stop_check_interval(100);
  LoggerService service(node, directory);
  for (pollfd stopping{stop, POLLIN, 0}; ::poll(&stopping, 1, 0) <= 0;) {
    for (const Time end = Clock::now() + stop_check_interval; Clock::now() < end;)
      service.serve_next(end);
  }
}

}  // namespace oriel::dataplane
