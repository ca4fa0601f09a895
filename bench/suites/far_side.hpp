// The process on the other core, for the dataplane's benchmarks: this program, started again.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <oriel/oriel.hpp>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace oriel::dataplane {

/// It runs a dataplane on memif and, if asked to, rank 0 of the job "linked", which waits for
/// the other to leave. Whichever has nothing to do sleeps.
class FarSide {
 public:
  static constexpr std::string_view flag = "--far-side";
  static constexpr std::size_t window_words = 4096;

  FarSide(int core, bool with_linked_rank);
  ~FarSide();

  /// What that process does, given the words after the flag.
  static int run(std::span<char*> words);

  [[nodiscard]] std::string progress_mode() const {
    return "dataplane:" + (directory_ / "socket").string();
  }
  [[nodiscard]] Options options(const std::string& job, Rank rank,
                                const std::string& progress) const;

 private:
  std::filesystem::path directory_;
  base::Descriptor lifeline_;
  pid_t process_ = 0;
};

/// A rank of a job of two, with a window.
struct WindowRank {
  explicit WindowRank(const Options& options) : node(options) {}

  Node node;
  Window<std::uint64_t> window =
      Window<std::uint64_t>::allocate(node.world(), FarSide::window_words);
};

}  // namespace oriel::dataplane
