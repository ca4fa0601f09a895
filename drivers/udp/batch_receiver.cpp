#include "drivers/udp/batch_receiver.hpp"

#include <algorithm>

namespace oriel::drivers::udp {
namespace {

// `recvmmsg` for one message, by the cheaper call.
int receive_one(int socket, mmsghdr& message) noexcept {
  const ssize_t size = ::recvmsg(socket, &message.msg_hdr, 0);
  message.msg_len = static_cast<unsigned>(size);
  return size < 0 ? -1 : 1;
}

}  // namespace

BatchReceiver::BatchReceiver(pools::FragmentPool& pool, Counters& counters, std::size_t max_payload)
    : max_payload_(max_payload),
      overflow_(pools::Mapping::anonymous(batch_size * ReceiveSlot::largest_packet)),
      predicted_{max_payload, 1} {
  if (overflow_.bytes().empty()) {
    throw Error(Errc::out_of_memory, "no memory for the UDP socket's receive buffers");
  }
  slots_.reserve(batch_size);
  for (std::size_t i = 0; i < batch_size; ++i) {
    slots_.emplace_back(pool, counters, max_payload, i == 0 ? most_gso_segments : 1,
                        &overflow_.bytes()[i * ReceiveSlot::largest_packet]);
  }
}

std::size_t BatchReceiver::receive(const Socket& socket,
                                   std::span<pools::FragmentPtr> frames) noexcept {
  if (arrived_.empty()) read_from(socket);
  std::size_t count = 0;
  while (count < frames.size() && !arrived_.empty()) frames[count++] = arrived_.pop_front();
  return count;
}

void BatchReceiver::read_from(const Socket& socket) noexcept {
  if (!slots_[0].prepare(predicted_, messages_[0].msg_hdr)) return;
  unsigned asked = 1;
  if (std::exchange(expects_batch_, false)) {
    while (asked < batch_size &&
           slots_[asked].prepare({max_payload_, 1}, messages_[asked].msg_hdr)) {
      ++asked;
    }
  }
  const int count = asked == 1
                        ? receive_one(socket.descriptor(), messages_[0])
                        : ::recvmmsg(socket.descriptor(), messages_.data(), asked, 0, nullptr);
  if (count < 0 && errno != EAGAIN) has_failed_ = true;
  for (int i = 0; i < count; ++i) {
    const ReceiveSlot::Layout packet =
        slots_[i].unpack(messages_[i].msg_hdr, messages_[i].msg_len, arrived_);
    expects_batch_ = packet.segments <= 1;
    predict_from(packet);
  }
}

// Every fragment in the layout adds to the cost of each call, even an empty one. So the layout
// grows at once, and shrinks to what the last period needed. Short segments are cheap to copy, and
// do not change it.
void BatchReceiver::predict_from(ReceiveSlot::Layout packet) noexcept {
  constexpr std::size_t least_worth_placing = 512;
  constexpr std::size_t period = 64;
  if (packet.segments > 1 && packet.segment_size >= least_worth_placing) {
    predicted_ = {packet.segment_size, std::max(predicted_.segments, packet.segments)};
    longest_run_ = std::max(longest_run_, packet.segments);
  }
  if (++packets_in_period_ < period) return;
  packets_in_period_ = 0;
  predicted_.segments = std::exchange(longest_run_, 1);
  if (predicted_.segments == 1) predicted_.segment_size = max_payload_;
}

}  // namespace oriel::drivers::udp
