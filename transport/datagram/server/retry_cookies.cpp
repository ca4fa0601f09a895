#include "transport/datagram/server/retry_cookies.hpp"

#include <sodium.h>

#include <algorithm>

namespace oriel::transport {

// The low 16 bits of the count are enough to find it again. The MAC covers all of it.
Nonce RetryCookies::cookie_at(std::uint64_t spent_count, const Nonce& client,
                              const drivers::Sender& sender) const noexcept {
  const struct {
    Nonce server;
    Nonce client;
    drivers::Sender sender;
    Le64 spent_count;
  } facts{server_.nonce(), client, sender, spent_count};
  Nonce cookie;
  server_.key().derive("oriel cookie", bytes_of(facts), cookie);
  reinterpret_cast<Le16&>(cookie) = static_cast<std::uint16_t>(spent_count);
  return cookie;
}

bool RetryCookies::accepts(const Nonce& cookie, const Nonce& client,
                           const drivers::Sender& sender) const noexcept {
  const auto since =
      static_cast<std::uint16_t>(spent_count_ - reinterpret_cast<const Le16&>(cookie));
  if (since > spent_.size()) return false;
  const Nonce expected = cookie_at(spent_count_ - since, client, sender);
  return crypto_verify_16(cookie.data(), expected.data()) == 0 &&
         std::find(spent_.end() - since, spent_.end(), client) == spent_.end();
}

}  // namespace oriel::transport
