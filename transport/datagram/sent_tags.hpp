// Remembers the tags of a connection's latest frames, by which a report shows that it is recent.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <new>
#include <span>

#include "transport/datagram/packet_protection.hpp"

namespace oriel::transport {

/// What a report repeats of the frame that it answers.
struct Quote {
  std::uint64_t token;
  std::uint64_t tag;  ///< Its first 8 bytes.

  /// `frame` must reach that far.
  static Quote of(Bytes frame) noexcept {
    return {reinterpret_cast<const Le56&>(frame[offsetof(FrameHeader, token)]),
            reinterpret_cast<const Le64&>(frame[offsetof(FrameHeader, tag)])};
  }
};

/// A token never changes, and packet numbers can be guessed. But only someone who has seen an
/// encrypted frame knows its tag.
class SentTags {
 public:
  /// A second of the pings on two rails, which are the most that a silent peer is sent.
  static constexpr std::size_t remembered = 512;

  /// Does nothing if it has started, or if there is no memory.
  void start() noexcept {
    if (!log_) log_.reset(new (std::nothrow) Log);
  }
  /// Also forgets them all.
  void stop() noexcept { log_.reset(); }

  void add(const FrameHeader& header) noexcept {
    if (log_) [[unlikely]]
      log_->tags[log_->count++ % remembered] = Quote::of(bytes_of(header)).tag;
  }
  [[nodiscard]] bool contains(std::uint64_t tag) const noexcept {
    return log_ && std::ranges::count(
                       std::span(log_->tags).first(std::min(log_->count, remembered)), tag) != 0;
  }

 private:
  struct Log {
    std::array<std::uint64_t, remembered> tags{};
    std::size_t count = 0;
  };

  std::unique_ptr<Log> log_;
};

/// A `PacketProtection` that gives each frame's tag to `sent_tags`.
struct RecordingProtection final : PacketProtection {
  using PacketProtection::PacketProtection;

  [[nodiscard]] bool protect(FrameHeader& header, Bytes head, Bytes tail) noexcept {
    if (!PacketProtection::protect(header, head, tail)) return false;
    sent_tags.add(header);
    return true;
  }

  SentTags sent_tags;
};

}  // namespace oriel::transport
