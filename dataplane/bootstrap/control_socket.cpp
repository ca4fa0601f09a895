#include "dataplane/bootstrap/control_socket.hpp"

#include <fmt/format.h>

#include <thread>

#include "drivers/settings.hpp"

namespace oriel::dataplane {
namespace {

Errc try_to_say(const base::Descriptor& socket, std::initializer_list<std::string_view> words,
                const base::Descriptor& enclosed) {
  const std::string text = fmt::to_string(fmt::join(words, std::string_view("\0", 1)));
  return drivers::try_send_local(socket, std::as_bytes(std::span(text)), enclosed);
}

}  // namespace

// If the other side has gone, what it said last tells more than that, so the next `hear` throws.
void ControlSocket::say(std::initializer_list<std::string_view> words,
                        const base::Descriptor& enclosed) const {
  while (try_to_say(socket_, words, enclosed) == Errc::would_block) {
    if (Clock::now() >= deadline) {
      throw Error(Errc::dataplane_lost, fmt::format("{} did not listen in time", other_));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void ControlSocket::refuse(const Error& error) const {
  try_to_say(socket_, {"no", std::to_string(error.code().value()), error.what()},
             base::Descriptor());
}

drivers::LocalMessage ControlSocket::receive() const {
  drivers::LocalMessage parcel;
  const bool has_come = drivers::await_readable(socket_, deadline);
  if (has_come && drivers::try_receive_local(socket_, parcel) == success) return parcel;
  throw Error(Errc::dataplane_lost,
              fmt::format("{} {}", other_, has_come ? "has hung up" : "did not answer in time"));
}

ControlMessage ControlSocket::split(drivers::LocalMessage parcel, std::size_t count) const {
  ControlMessage heard{{}, std::move(parcel.enclosed)};
  std::string_view rest = parcel.bytes;
  for (std::size_t end = 0;
       heard.words.size() + 1 < count && (end = rest.find('\0')) != std::string_view::npos;) {
    heard.words.emplace_back(rest.substr(0, end));
    rest.remove_prefix(end + 1);
  }
  heard.words.emplace_back(rest);
  if (heard.words.size() == count) return heard;
  throw Error(Errc::protocol_violation,
              fmt::format("{} does not speak '{}'; use one release of Oriel for both", other_,
                          attach_greeting));
}

ControlMessage ControlSocket::hear(std::size_t count) const { return split(receive(), count); }

ControlMessage ControlSocket::hear_answer(std::size_t count) const {
  drivers::LocalMessage parcel = receive();
  if (parcel.bytes.starts_with("no")) {
    const ControlMessage refusal = split(std::move(parcel), 3);
    throw Error(static_cast<Errc>(drivers::parse_number("a refusal", refusal.words[1], 1, 255)),
                fmt::format("{} says: {}", other_, refusal.words[2]));
  }
  ControlMessage answer = split(std::move(parcel), count + 1);
  answer.words.erase(answer.words.begin());
  return answer;
}

}  // namespace oriel::dataplane
