// An access's large operations, written piece by piece as the connection has room.
#include <algorithm>

#include "rma/access.hpp"

namespace oriel::rma {

Transfer& Access::enqueue(RequestRecord record) {
  Transfer& transfer = pool_.transfers.acquire();
  transfer.record = record;
  transfer.is_atomic = false;
  transfer.result = nullptr;
  transfer.still_to_get = 0;
  transfers_.push_back(transfer);
  ++transfer_count_;
  requests_.connection().schedule(*this);
  return transfer;
}

void Access::discard(Transfer& transfer) noexcept {
  unwritten_atomics_ -= transfer.is_atomic ? 1 : 0;
  --transfer_count_;
  transfer.hook.unlink();
  transfer.operands.start({});
  pool_.transfers.release(transfer);
}

void Access::pump() {
  for (auto next = transfers_.begin(); next != transfers_.end();) {
    Transfer& transfer = *next++;
    if (!advance(transfer)) break;
    unwritten_atomics_ -= std::exchange(transfer.is_atomic, false) ? 1 : 0;
    if (transfer.operands.is_done(requests_.connection())) discard(transfer);
  }
  // Behind a lock there is nothing to do until the grant, which schedules this again.
  if (transfers_.empty() || (!requests_.has_credit() && error_ == success)) scheduled.unlink();
}

// Returns whether all of it is written. A flush or unlock attaches nothing, so it goes right after.
bool Access::advance(Transfer& transfer) {
  const auto next_result = [&](std::size_t size) {
    return transfer.result == nullptr ? nullptr
                                      : std::exchange(transfer.result, transfer.result + size);
  };
  if (transfer.record >= RequestRecord::flush) {
    requests_.post(transfer.record, 0);
    return true;
  }
  while (transfer.still_to_get != 0) {
    const std::size_t size = std::min(transfer.still_to_get, largest_get);
    if (!requests_.has_credit() || !reads_.has_room_for_bulk() ||
        write_get(transfer.offset, transfer.result, size) != success) {
      return false;
    }
    transfer.offset += size;
    transfer.result += size;
    transfer.still_to_get -= size;
  }
  const bool fetches = transfer.record == RequestRecord::get_accumulate;
  if (fetches && !transfer.operands.rest().empty() && !reads_.has_room_for_bulk()) return false;
  const auto write_headers = [&](std::byte* at, std::size_t done, std::size_t size) {
    at = transport::write_header(at, transfer.record, sizeof(Le64) + size, transfer.detail);
    transport::write(at, Le64(transfer.offset + done));
    if (fetches) reads_.push(next_result(size), size);
  };
  return transfer.operands.advance(requests_, sizeof(transport::RecordHeader) + sizeof(Le64),
                                   write_headers);
}

}  // namespace oriel::rma
