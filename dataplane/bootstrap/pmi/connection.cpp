#include "dataplane/bootstrap/pmi/connection.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <array>

#include "dataplane/bootstrap/option.hpp"
#include "drivers/local_socket.hpp"

namespace oriel::dataplane::pmi {
namespace {

/// Launchers send at most about 1 KiB.
constexpr std::size_t longest_reply = 8192;
constexpr std::chrono::seconds reply_timeout(30);

Error closed() {
  return cannot_join(
      "its connection is closed, as it is once the rank has called MPI_Finalize or its first "
      "program has ended; make every node before that");
}

}  // namespace

Error cannot_join(std::string_view why) {
  return bad_option(
      "cannot join the launcher's job through PMI: {}. To run alone, set ORIEL_SIZE=1", why);
}

Reply::Reply(std::string_view line) {
  while (!line.empty()) {
    const auto [word, rest] = drivers::split(line, ' ');
    values_.insert(std::pair<std::string, std::string>(drivers::split(word, '=')));
    line = rest;
  }
}

std::string Reply::operator[](std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

bool Reply::has_succeeded() const { return !values_.contains("rc") || (*this)["rc"] == "0"; }

// In one write, since Slurm takes each read for one request.
void Connection::send(std::string line) {
  line += '\n';
  const ssize_t sent =
      TEMP_FAILURE_RETRY(::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL));
  if (sent != std::ssize(line)) throw closed();
}

std::optional<Reply> Connection::receive(std::string_view command, Time deadline) {
  while (!partial_line_.ends_with('\n') && partial_line_.size() < longest_reply) {
    if (!drivers::await_readable(socket_, deadline)) return std::nullopt;
    std::array<char, 1024> bytes{};
    const ssize_t waiting =
        ::recv(socket_.get(), bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT);
    if (waiting < 0 && errno == EAGAIN) continue;
    if (waiting <= 0) throw closed();
    const std::size_t end = std::string_view(bytes.data(), waiting).find('\n');
    const ssize_t taken = ::recv(socket_.get(), bytes.data(),
                                 end == std::string_view::npos ? waiting : end + 1, MSG_DONTWAIT);
    if (taken <= 0) throw closed();
    partial_line_.append(bytes.data(), taken);
  }
  const std::string line = std::exchange(partial_line_, {});
  Reply reply(drivers::split(line, '\n').first);
  if (reply["cmd"] == command && line.ends_with('\n')) return reply;
  throw cannot_join(fmt::format("it sent {:?} where '{}' was due; it must speak PMI-1",
                                reply["cmd"].substr(0, 40), command));
}

Reply Connection::receive(std::string_view command) {
  if (std::optional<Reply> reply = receive(command, Clock::now() + reply_timeout)) return *reply;
  throw cannot_join(fmt::format("it sent no '{}' in {} s", command, reply_timeout.count()));
}

Reply Connection::request(std::string line, std::string_view command) {
  send(std::move(line));
  return receive(command);
}

}  // namespace oriel::dataplane::pmi
