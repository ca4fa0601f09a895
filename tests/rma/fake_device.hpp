// An RDMA device whose work requests act on this process's own memory, when a test says so.
#pragma once

#include <cstring>
#include <deque>
#include <map>

#include "drivers/rdma/device.hpp"

namespace oriel::simulation {

/// A remote address is a pointer here, so any number of these can reach each other's memory.
class FakeDevice final : public drivers::rdma::Device {
 public:
  FakeDevice() : Device(0) { set_caps({.largest_request = 1 << 20, .has_atomics = true}); }

  /// Executes the oldest request on each link, and reports its completion if it is signalled.
  void poll_completions() noexcept override {
    for (auto& [peer, link] : links_) link.execute_one(tear_at);
  }

  /// A read of more bytes than this takes several polls, so other devices can act in the middle of
  /// it.
  std::uint32_t tear_at = UINT32_MAX;

  drivers::rdma::Link& link_to(Rank peer) override {
    return links_.try_emplace(peer, *this, peer).first->second;
  }
  [[nodiscard]] drivers::rdma::Link* find_link(Rank peer) const noexcept override {
    return links_.contains(peer) ? &links_.at(peer) : nullptr;
  }
  [[nodiscard]] std::string address() const override { return "fake"; }
  void set_peer_addresses(std::span<const std::string> /*addresses*/) override {}
  void read_events() noexcept override {}
  void on_tick(Time /*now*/) noexcept override {}

 private:
  using WorkRequest = drivers::rdma::WorkRequest;

  class FakeLink final : public drivers::rdma::Link {
   public:
    FakeLink(Device& device, Rank peer) : Link(device, peer) {
      mark_open(true);
      memory.resume();
    }

    void post(drivers::rdma::SendQueue /*queue*/,
              std::span<const WorkRequest> chain) noexcept override {
      posted_.insert(posted_.end(), chain.begin(), chain.end());
    }
    void execute_one(std::uint32_t limit) {
      if (posted_.empty()) return;
      if (WorkRequest& read = posted_.front();
          read.kind == WorkRequest::Kind::read && read.size > limit) {
        std::memcpy(const_cast<std::byte*>(read.local),
                    reinterpret_cast<std::byte*>(read.remote.address), limit);
        read.local += limit;
        read.remote.address += limit;
        read.size -= limit;
        return;
      }
      const WorkRequest request = posted_.front();
      posted_.pop_front();
      auto* remote = reinterpret_cast<std::byte*>(request.remote.address);
      if (request.kind == WorkRequest::Kind::write) {
        std::memcpy(remote, request.local, request.size);
      } else {
        std::memcpy(const_cast<std::byte*>(request.local), remote, request.size);
      }
      if (request.kind >= WorkRequest::Kind::fetch_add) {
        std::uint64_t word = 0;
        std::memcpy(&word, remote, sizeof word);
        if (request.kind == WorkRequest::Kind::fetch_add) {
          word += request.operand;
        } else if (word == request.operand) {
          word = request.desired;
        }
        std::memcpy(remote, &word, sizeof word);
      }
      if (request.is_signalled) memory.complete(request.number);
    }

   private:
    void shut_down() noexcept override { posted_.clear(); }

    std::deque<WorkRequest> posted_;
  };

  pools::Pin pin_now(Bytes memory, drivers::rdma::Rights /*rights*/) override {
    return std::make_shared<pools::MemoryRegion>(
        pools::MemoryRegion{memory, {reinterpret_cast<std::uintptr_t>(memory.data()), 1}});
  }

  mutable std::map<Rank, FakeLink> links_;
};

}  // namespace oriel::simulation
