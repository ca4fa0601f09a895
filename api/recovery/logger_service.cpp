// The `oriel logger` process: it keeps the events of any number of jobs' ranks.
#include <fmt/format.h>
#include <poll.h>

#include <algorithm>

#include "api/recovery/logger_protocol.hpp"
#include "base/call_system.hpp"
#include "base/directory.hpp"
#include "recovery/event_logger.hpp"

namespace oriel::detail {
namespace {

class LoggerService {
 public:
  LoggerService(Group& world, recovery::FilePath directory)
      : world_(world), directory_(std::move(directory)), logs_(world.size()) {}

  // A reply that cannot leave at once goes on from a copy, so no client holds up another.
  void serve(Message request) {
    const Rank client = request.status().source;
    const auto reply = [&](LoggerTag tag, ConstBuffer body) {
      static_cast<void>(world_.send_async(client, static_cast<Tag>(tag), body).test());
    };
    try {
      const std::vector<recovery::NumberedDeterminant> events =
          obey(logs_[client], static_cast<LoggerTag>(request.status().tag),
               request.bytes(std::chrono::seconds(1)));
      reply(LoggerTag::done, events);
    } catch (const Error& error) {
      logs_[client].reset();
      reply(LoggerTag::refused, std::string_view(error.what()));
    }
  }

 private:
  using OpenLog = std::optional<recovery::FileEventLogger>;

  std::vector<recovery::NumberedDeterminant> obey(OpenLog& log, LoggerTag request, Bytes body) {
    if (request == LoggerTag::open) {
      const std::string_view name(reinterpret_cast<const char*>(body.data()), body.size());
      return base::call_system([&] { return open(log, name); });
    }
    if (!log) throw Error(Errc::log_failed, "another process has taken this rank's log");
    if (request == LoggerTag::append && body.size() % sizeof(recovery::Determinant) == 0) {
      while (const auto* event = take<recovery::Determinant>(body)) log->append(*event);
    } else if (const auto* run = take<std::array<recovery::Le64, 2>>(body);
               request == LoggerTag::drop && run != nullptr) {
      log->drop(run->front(), run->back());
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

  Group& world_;
  recovery::FilePath directory_;
  std::vector<OpenLog> logs_;  // by client
};

}  // namespace

void run_logger(Node& node, const std::string& directory, int stop) {
  LoggerService service(node.world(), directory);
  for (pollfd stopping{stop, POLLIN, 0}; ::poll(&stopping, 1, 0) <= 0;) {
    try {
      for (const Time end = Clock::now() + std::chrono::milliseconds(100); Clock::now() < end;) {
        service.serve(node.world().matched_probe(any_source, any_tag, end));
      }
    } catch (const Error&) {
      // The client has gone, or none has come. A wildcard fails only if the node itself has.
      Status ignored;
      const std::error_code own = node.world().try_probe(any_source, any_tag, ignored);
      if (own == Errc::dataplane_lost || own == Errc::out_of_memory) throw;
    }
  }
}

}  // namespace oriel::detail
