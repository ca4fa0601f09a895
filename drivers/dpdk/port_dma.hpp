// Maps the program's memory for a PCI port, through its IOMMU or its driver's own registration.
#pragma once

#include "drivers/dpdk/dma_map.hpp"
#include "drivers/dpdk/port.hpp"

namespace oriel::drivers::dpdk {

class PortDma final : public DmaDevice {
 public:
  explicit PortDma(const Port& port) noexcept : port_(port) {}

  std::uint64_t map(Bytes pages) override;
  void unmap(Bytes pages, std::uint64_t device_address) noexcept override;

  /// The transport may have gathered one more burst that the port has not seen yet.
  [[nodiscard]] std::uint64_t mark() const noexcept override {
    return port_.frames_taken() + burst_size;
  }
  /// Few drivers say which frames have left, but none holds more than its ring does.
  [[nodiscard]] bool has_sent(std::uint64_t mark) const noexcept override {
    return port_.frames_taken() >= mark + Port::ring_size;
  }

 private:
  const Port& port_;
};

}  // namespace oriel::drivers::dpdk
