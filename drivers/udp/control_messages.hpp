// Reads and writes the ancillary data of `recvmsg` and `sendmsg`. See cmsg(3).
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstring>

namespace oriel::drivers::udp {

template <std::size_t size>
struct alignas(cmsghdr) ControlBuffer {
  std::array<std::byte, size> bytes;
};

template <class Visit>
void for_each_control_message(msghdr& message, Visit visit) {
  for (cmsghdr* entry = CMSG_FIRSTHDR(&message); entry != nullptr;
       entry = CMSG_NXTHDR(&message, entry)) {
    visit(*entry);
  }
}

inline bool is(const cmsghdr& entry, int level, int type) noexcept {
  return entry.cmsg_level == level && entry.cmsg_type == type;
}

template <class Value>
Value value_of(const cmsghdr& entry) noexcept {
  Value value;
  std::memcpy(&value, CMSG_DATA(&entry), sizeof value);
  return value;
}

/// The buffer at `message.msg_control` must have room for it.
template <class Value>
void append_control_message(msghdr& message, int level, int type, const Value& value) noexcept {
  std::byte* const end = static_cast<std::byte*>(message.msg_control) + message.msg_controllen;
  cmsghdr header{};
  header.cmsg_len = CMSG_LEN(sizeof value);
  header.cmsg_level = level;
  header.cmsg_type = type;
  std::memcpy(end, &header, sizeof header);
  std::memcpy(end + CMSG_LEN(0), &value, sizeof value);
  message.msg_controllen += CMSG_SPACE(sizeof value);
}

}  // namespace oriel::drivers::udp
