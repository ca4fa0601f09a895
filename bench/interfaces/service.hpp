// A server and its one client, as the workloads use them. The client is the origin.
#pragma once

#include <algorithm>
#include <oriel/oriel.hpp>
#include <span>
#include <utility>

#include "bench/interfaces/cpp.hpp"
#include "bench/workload.hpp"

namespace oriel::bench {

/// See `CppInterface`. The workloads call the server `target`, whereas the service calls it rank 0.
struct ServiceInterface {
  static constexpr Rank server = 0;

  using Request = oriel::Request;

  /// A service has no collectives, so this makes the two that timing needs out of messages.
  class World {
   public:
    /// The server waits for the client's first message, which tells it the client's rank.
    explicit World(Node& node) : node_(node), group_(node.world()) {
      if (rank() == origin) {
        group_.send(server, timing, {});
      } else {
        other_ = group_.receive(any_source, timing, {}).source;
      }
    }

    [[nodiscard]] Node& node() const noexcept { return node_; }
    [[nodiscard]] Rank rank() const noexcept { return group_.rank() == server ? target : origin; }

    void send(Rank /*other*/, Tag tag, Words data, const auto&... layout) {
      group_.send(other_, tag, data, layout...);
    }
    void receive(Rank source, Tag tag, Words data, const auto&... layout) {
      group_.receive(source == any_source ? any_source : other_, tag, data, layout...);
    }
    Request send_async(Rank /*other*/, Tag tag, Words data) {
      return group_.send_async(other_, tag, data);
    }
    Request receive_async(Rank /*other*/, Tag tag, Words data) {
      return group_.receive_async(other_, tag, data);
    }

    void barrier() { exchange(0); }
    void allreduce(std::span<Word, 1> value, Reduction /*max*/) {
      value[0] = std::max(value[0], exchange(value[0]));
    }

   private:
    static constexpr Tag timing = any_tag - 1;  // no workload uses it

    Word exchange(Word word) {
      group_.send(other_, timing, std::span(&word, 1));
      group_.receive(other_, timing, std::span(&word, 1));
      return word;
    }

    Node& node_;
    Group& group_;
    Rank other_ = server;
  };

  struct Window {
    struct EpochAll {
      Target<Word> operator[](Rank /*target*/) const noexcept { return all[server]; }
      oriel::EpochAll<Word> all;
    };

    [[nodiscard]] Words local() const noexcept { return named.local(); }
    Epoch<Word> lock(Rank /*target*/, Lock mode) { return named.lock(server, mode); }
    EpochAll lock_all() { return {named.lock_all()}; }

    oriel::Window<Word> named;
  };

  static constexpr bool has_collectives = false;

  /// A named window's memory is always the library's.
  static Window make_window(World& world, Flavour /*allocated*/, Words memory) {
    if (world.rank() == origin) {
      world.barrier();
      return {oriel::Window<Word>::open(world.node(), "bench")};
    }
    Window served{oriel::Window<Word>::serve(world.node(), "bench", memory.size())};
    world.barrier();
    return served;
  }
  static Layout make_layout(Strided shape) { return CppInterface::make_layout(shape); }
};

}  // namespace oriel::bench
