// Lets a server make sure of a client before it keeps anything for it.
#pragma once

#include <boost/circular_buffer.hpp>
#include <cstdint>

#include "drivers/driver.hpp"
#include "transport/auth/identity.hpp"

namespace oriel::transport {

/// As with QUIC's Retry, a server answers a first hello with a *cookie* and forgets it. A client
/// that signs the cookie in its next hello has the key now, and someone is at the address that the
/// hello comes from.
///
/// The cookie then serves as the server's nonce, so it must be accepted only once: a recording of
/// that second hello must neither take a place nor bring back old keys. The server knows its
/// present clients. For those that have gone, it keeps a log of the latest, and a cookie says how
/// long the log was when it was issued. It is void if its client has been logged since, or if the
/// log no longer reaches back that far. No clock is involved, so a server that seldom polls still
/// admits.
class RetryCookies {
 public:
  static constexpr std::size_t remembered = 1024;

  explicit RetryCookies(const Identity& server) : server_(server) {}

  [[nodiscard]] Nonce issue(const Nonce& client, const drivers::Sender& sender) const noexcept {
    return cookie_at(spent_count_, client, sender);
  }
  [[nodiscard]] bool accepts(const Nonce& cookie, const Nonce& client,
                             const drivers::Sender& sender) const noexcept;
  /// Voids every cookie that `client` has been given so far.
  void spend(const Nonce& client) noexcept {
    spent_.push_back(client);
    ++spent_count_;
  }

 private:
  [[nodiscard]] Nonce cookie_at(std::uint64_t spent_count, const Nonce& client,
                                const drivers::Sender& sender) const noexcept;

  const Identity& server_;
  boost::circular_buffer<Nonce> spent_{remembered};
  std::uint64_t spent_count_ = 0;
};

}  // namespace oriel::transport
