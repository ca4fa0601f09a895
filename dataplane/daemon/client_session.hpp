// One attached program, as its core serves it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "dataplane/daemon/client_port.hpp"
#include "dataplane/daemon/direct_placement.hpp"
#include "dataplane/daemon/offloaded_windows.hpp"
#include "dataplane/daemon/tx_queue.hpp"
#include "drivers/shm/buffered_ring_writer.hpp"
#include "transport/transport.hpp"

namespace oriel::dataplane {

/// The program's half of the engine matches messages and starts operations. This half is the same
/// transport and the same window host that a linked program has, and holds nothing that the program
/// can write: each command is copied before it is checked.
class ClientSession final : transport::Receiver {
 public:
  /// All of it outlives the desk.
  struct Program {
    const AttachRequest& application;
    ClientPort& outlet;
    const base::Descriptor& socket;  ///< Shut down when the program is dropped.
    transport::RelaySegment& line;
    MutableBytes arena;
    telemetry::Labels labels;
  };

  ClientSession(Program program, drivers::dpdk::Switch& lines);
  ClientSession(const ClientSession&) = delete;
  ClientSession& operator=(const ClientSession&) = delete;
  ~ClientSession() override;

  /// Returns whether anything happened.
  bool poll(Time now);
  /// See `Transport::set_frame_quota`.
  void set_frame_quota(std::size_t frames) noexcept { transport_.set_frame_quota(frames); }
  /// While this is set, the program rings for its commands.
  void set_asleep(bool is_asleep) noexcept { line_.is_dataplane_asleep.store(is_asleep ? 1 : 0); }
  [[nodiscard]] const transport::LivenessConfig& liveness() const noexcept {
    return program_.application.config.liveness;
  }
  void describe(const telemetry::Report& report) const;

  // The end, in this order.

  /// Takes no commands after those that are in the ring.
  void wind_down() noexcept { commands_left_ = std::min(commands_left_, drivers::shm::cell_count); }
  /// Whether it has taken them.
  [[nodiscard]] bool has_wound_down() noexcept;
  /// Whether the peers have all that the program sent, and the program all that came for it.
  [[nodiscard]] bool is_drained();
  /// A program whose dataplane is stopping is to learn that, and not that its peers have gone.
  void hide_losses() noexcept { hides_losses_ = true; }
  void close() noexcept;
  [[nodiscard]] bool is_closed() const noexcept { return peers_.is_closed(); }
  /// Gives up what the peers have not taken, and tells them that the program has gone.
  void cut_off();

  /// At any time: the program reads no more.
  void stop_writing() noexcept { is_heard_ = false; }
  /// At any time between polls: hangs up on the program, and takes no more of its commands.
  void drop(const char* complaint) noexcept;
  /// Why the program was dropped, or null.
  [[nodiscard]] const char* complaint() const noexcept { return complaint_; }

 private:
  struct Peer {
    std::uint16_t generation = 0;
    std::optional<TxQueue> dispatch;  ///< While the connection is open.
    std::vector<std::byte> loan;      ///< What its RDMA device has lent, on the way to the program.
    std::size_t backlog = 0;          ///< What it has added to one that was already long.
    base::ListHook owed_hook;
    base::ListHook held_back_hook;
    Rank rank = 0;
  };

  // Commands, in desk_commands.cpp. Each gives a complaint, or null.
  bool take_commands();
  const char* on_command(drivers::shm::RingReader::Label label);
  const char* on_frame(Peer& peer, drivers::shm::RingReader::Label label, Bytes runs);
  const char* on_note(const transport::RelayHeader& header, Bytes body);
  const char* on_peers_note(const transport::RelayHeader& header, Bytes body);
  [[nodiscard]] Peer* open_peer(const transport::RelayHeader& header) const noexcept;

  // Completions, in desk_completions.cpp.
  bool on_run(transport::Connection& from, const transport::RunHeader& run, Bytes records,
              pools::Fragment* frame) override;
  void on_opened(transport::Connection& connection) override;
  void on_lost(Rank rank, Errc cause) override;
  bool pass_on(transport::Connection& from, transport::RunHeader run, Bytes records);
  bool pass_on_loan(transport::Connection& from, const transport::RunHeader& run, Bytes records);
  void hold_back_if_due(transport::Connection& from, const Peer& peer) const noexcept;
  void report_delivery(Peer& peer);
  void report_deliveries();
  bool settle();
  template <class... Body>
  void tell(const transport::RelayHeader& header, const Body&... body) {
    if (!is_heard_) return;
    has_news_ = true;
    const std::size_t before = out_.waiting_bytes();
    out_.write(sizeof header + (sizeof body + ... + 0), [&](std::byte* at) {
      at = transport::write(at, header);
      ((at = transport::write(at, body)), ...);
      return at;
    });
    unread_notes_ += out_.waiting_bytes() - before;
  }

  Program program_;
  transport::RelaySegment& line_;
  drivers::shm::RingReader in_;
  drivers::shm::BufferedRingWriter out_;
  ClientPort::Plug plug_;
  transport::Transport transport_;
  transport::Peers& peers_;
  std::vector<std::unique_ptr<Peer>> by_rank_;  // from first contact
  base::List<Peer, &Peer::owed_hook> owed_;
  base::List<Peer, &Peer::held_back_hook> held_back_;
  DirectPlacement landings_;
  OffloadedWindows lodgings_;

  std::size_t commands_left_ = ~std::size_t{0};
  std::size_t unread_notes_ = 0;  // bytes of the backlog that are not the peers' runs
  std::vector<std::byte> spare_loan_;
  Time next_report_;
  bool is_heard_ = true;
  bool hides_losses_ = false;
  bool has_news_ = false;
  const char* complaint_ = nullptr;
};

}  // namespace oriel::dataplane
