#include "dataplane/bootstrap/control_socket.hpp"

#include <fmt/format.h>

#include <thread>

#include "drivers/settings.hpp"

namespace oriel::dataplane {
namespace {

Errc try_send(const base::Descriptor& socket, std::initializer_list<std::string_view> fields,
              const base::Descriptor& descriptor) {
  const std::string text = fmt::to_string(fmt::join(fields, std::string_view("\0", 1)));
  return drivers::try_send_local(socket, std::as_bytes(std::span(text)), descriptor);
}

}  // namespace

// If the other side has closed, its last message may say why. So this ignores that, and the next
// `receive` throws.
void ControlSocket::send(std::initializer_list<std::string_view> fields,
                         const base::Descriptor& descriptor) const {
  while (try_send(socket_, fields, descriptor) == Errc::would_block) {
    if (Clock::now() >= deadline) {
      throw Error(Errc::dataplane_lost, fmt::format("{} did not listen in time", other_));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void ControlSocket::reject(const Error& error) const {
  try_send(socket_, {"no", std::to_string(error.code().value()), error.what()}, base::Descriptor());
}

drivers::LocalMessage ControlSocket::read() const {
  drivers::LocalMessage raw;
  const bool has_come = drivers::await_readable(socket_, deadline);
  if (has_come && drivers::try_receive_local(socket_, raw) == success) return raw;
  throw Error(Errc::dataplane_lost,
              fmt::format("{} {}", other_, has_come ? "has hung up" : "did not answer in time"));
}

ControlMessage ControlSocket::split(drivers::LocalMessage raw, std::size_t count) const {
  ControlMessage message{{}, std::move(raw.enclosed)};
  std::string_view rest = raw.bytes;
  for (std::size_t end = 0;
       message.fields.size() + 1 < count && (end = rest.find('\0')) != std::string_view::npos;) {
    message.fields.emplace_back(rest.substr(0, end));
    rest.remove_prefix(end + 1);
  }
  message.fields.emplace_back(rest);
  if (message.fields.size() == count) return message;
  throw Error(Errc::protocol_violation,
              fmt::format("{} does not speak '{}'; use one release of Oriel for both", other_,
                          attach_version));
}

ControlMessage ControlSocket::receive_reply(std::size_t count) const {
  drivers::LocalMessage raw = read();
  if (raw.bytes.starts_with("no")) {
    const ControlMessage refusal = split(std::move(raw), 3);
    throw Error(static_cast<Errc>(drivers::parse_number("a refusal", refusal.fields[1], 1, 255)),
                fmt::format("{} says: {}", other_, refusal.fields[2]));
  }
  ControlMessage answer = split(std::move(raw), count + 1);
  answer.fields.erase(answer.fields.begin());
  return answer;
}

}  // namespace oriel::dataplane
