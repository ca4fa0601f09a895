// Finding a server's window by its name.
#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>
#include <string_view>

#include "rma/target/target_region.hpp"
#include "transport/connection.hpp"

namespace oriel::rma {

inline constexpr std::size_t max_name_length = 100;

/// Names are printable ASCII.
inline bool is_valid_name(std::string_view name) noexcept {
  return !name.empty() && name.size() <= max_name_length &&
         std::ranges::all_of(name, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

/// The body of the one record in a run of `Service::name_replies`. A request's body is the name.
/// The channel of both is the client's number for the lookup.
struct NameReply {
  Le64 key;  ///< 0 if the server has no such window.
  Le64 bytes;
  Le32 receive_buffers;
  std::uint8_t by_word;
};

/// The window that a lookup names, or null if there is none or the request is malformed.
TargetRegion* find_named(const TargetRegions& regions, Bytes records);
/// `region` may be null.
void answer_lookup(transport::Connection& to, std::uint32_t number, const TargetRegion* region);

/// A client's lookups that are in progress.
class NameLookups {
 public:
  /// Returns the lookup's number.
  std::uint32_t ask(transport::Connection& server, std::string_view name);
  /// Gives `would_block`, `unknown_name`, the connection's error, or `success` and the `reply`.
  Errc poll(const transport::Connection& server, std::uint32_t number, NameReply& reply) const {
    const std::optional<NameReply>& answer = answers_.at(number);
    if (!answer) return server.error() != success ? server.error() : Errc::would_block;
    reply = *answer;
    return reply.key != 0 ? success : Errc::unknown_name;
  }
  void forget(std::uint32_t number) noexcept { answers_.erase(number); }

  bool on_run(std::uint32_t number, Bytes records);

 private:
  boost::unordered_flat_map<std::uint32_t, std::optional<NameReply>> answers_;
  std::uint32_t asked_ = 0;
};

}  // namespace oriel::rma
