// A frame on the simulated wire, where it belongs to no pool.
#pragma once

#include <oriel/types.hpp>
#include <vector>

#include "transport/datagram/handshake_frame.hpp"
#include "transport/wire_format.hpp"

namespace oriel::simulation {

using Data = std::vector<std::byte>;

struct Frame {
  Rank from = 0;
  Rank to = 0;
  Data bytes;
  bool is_marked = false;
  transport::Rail rail = 0;

  transport::FrameHeader& header() {
    return *reinterpret_cast<transport::FrameHeader*>(bytes.data());
  }
  transport::HandshakeHeader& handshake_header() {
    return *reinterpret_cast<transport::HandshakeHeader*>(bytes.data());
  }
  [[nodiscard]] transport::FrameKind kind() const {
    return reinterpret_cast<const transport::FrameHeader*>(bytes.data())->kind;
  }
  [[nodiscard]] bool has_data() const { return kind() <= transport::FrameKind::urgent_data; }
  /// Makes a handshake frame's CRC right again after an edit.
  void reseal() { handshake_header().crc = transport::handshake_crc(bytes); }
};

}  // namespace oriel::simulation
