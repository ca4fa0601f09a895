// Writes frames to a pcapng file, for the wire option `capture`.
#pragma once

#include <mutex>
#include <string>

#include "base/descriptor.hpp"
#include "drivers/driver.hpp"
#include "drivers/inet/socket_address.hpp"

namespace oriel::drivers {

/// Each frame costs a system call, and is in the file on return. Any thread may write. If a write
/// fails, the capture ends, and says so on stderr.
class CaptureFile {
 public:
  /// Makes a new file in `directory`, which only its owner can read. Throws `bad_option`.
  explicit CaptureFile(const std::string& directory);

  /// An Ethernet frame that begins with `head` and goes on in `tail`.
  void write_frame(Direction direction, Bytes head, Bytes tail = {}) noexcept;
  /// A UDP payload, under headers that are made up from its addresses. The peer's family decides.
  void write_datagram(Direction direction, const inet::SocketAddress& own,
                      const inet::SocketAddress& peer, Bytes head, Bytes tail = {}) noexcept;
  /// The decrypted form of a frame, as a datagram between 192.0.2.1 for this side and 192.0.2.2.
  void write_plaintext(Direction direction, Bytes frame) noexcept;

 private:
  void write_packet(Direction direction, Bytes headers, Bytes head, Bytes tail) noexcept;

  std::string path_;
  std::mutex mutex_;
  base::Descriptor file_;
};

}  // namespace oriel::drivers
