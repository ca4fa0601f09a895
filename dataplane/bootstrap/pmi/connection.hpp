// The PMI-1 wire protocol: requests and replies, each one line of `key=value` words.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <oriel/error.hpp>
#include <string>
#include <string_view>

#include "base/basics.hpp"
#include "base/descriptor.hpp"

namespace oriel::dataplane::pmi {

/// A `bad_option` that says why the launcher's job cannot be joined.
Error cannot_join(std::string_view why);

class Reply {
 public:
  explicit Reply(std::string_view line);

  /// Empty if there is no such word.
  [[nodiscard]] std::string operator[](std::string_view key) const;
  [[nodiscard]] bool has_succeeded() const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

/// The program's MPI library may use the same socket between calls, so this never reads past the
/// end of a reply, and changes none of the socket's settings. Calls throw `bad_option` if the
/// launcher has closed the socket or gives another reply than `command`.
class Connection {
 public:
  explicit Connection(base::Descriptor socket) noexcept : socket_(std::move(socket)) {}

  void send(std::string line);
  /// Nothing if the reply has not come by the deadline. A later call can still take it.
  std::optional<Reply> receive(std::string_view command, Time deadline);
  /// For a reply that needs no other rank, and so is overdue only if the launcher is stuck.
  Reply receive(std::string_view command);
  Reply request(std::string line, std::string_view command);

 private:
  base::Descriptor socket_;
  std::string partial_line_;
};

}  // namespace oriel::dataplane::pmi
