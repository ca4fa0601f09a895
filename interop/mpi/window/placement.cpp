#include "interop/mpi/window/placement.hpp"

#include <algorithm>

namespace oriel::mpi {
namespace {

struct FreeGroup {
  void operator()(oriel_group* group) const noexcept { oriel_group_free(group); }
};

MPI_Aint round_up(MPI_Aint value, MPI_Aint unit) { return (value + unit - 1) / unit * unit; }

/// The hints ask for alignment, or for pages that no two parts share. Neither Oriel's allocator nor
/// the host's takes such hints, so a rank allocates extra padding and begins its part within that.
class Placement {
 public:
  Placement(Window& window, MPI_Comm communicator, std::span<const MemoryHints> hints)
      : window_(window),
        communicator_(communicator),
        hints_(hints),
        group_(window.node->group_for(communicator)),
        rank_(oriel_group_rank(group_.get())),
        chosen_(window.mutable_state->hints.options()) {
    std::ranges::transform(chosen_, std::back_inserter(options_), &std::string::c_str);
    options_.insert(options_.end(), {"displacement_unit=1", nullptr});
  }

  void create() {
    check(oriel_window_create(group_.get(), window_.base, window_.size, options_.data(),
                              &window_.oriel, ORIEL_FOREVER));
  }

  void create_dynamic() {
    check(
        oriel_window_create_dynamic(group_.get(), options_.data(), &window_.oriel, ORIEL_FOREVER));
  }

  void allocate() {
    const bool pads = std::ranges::max(hints_, {}, &MemoryHints::alignment).alignment > page_size();
    check(allocate_in_oriel(oriel_window_allocate, pads));
  }

  // Oriel's memory is page aligned. Contiguous parts cannot be shifted to a greater alignment,
  // since Oriel checks each part's bounds, so then the host allocates.
  void allocate_shared() {
    const bool is_noncontiguous = std::ranges::all_of(hints_, &MemoryHints::is_noncontiguous);
    if (is_noncontiguous || first_alignment() <= page_size()) {
      const int code = allocate_in_oriel(oriel_window_allocate_shared, is_noncontiguous);
      if (code != ORIEL_INVALID_ARGUMENT) return check(code);  // else the wire shares no memory
    }
    allocate_in_host(is_noncontiguous);
    create();
  }

 private:
  /// The alignment of this rank's part, if it has pages of its own.
  [[nodiscard]] MPI_Aint own_alignment() const {
    return std::max(hints_[rank_].alignment, page_size());
  }
  /// Of contiguous parts, the standard aligns only the first that is not empty.
  [[nodiscard]] MPI_Aint first_alignment() const { return hints_[window_.first_rank()].alignment; }

  /// The size to allocate for a part with pages of its own, in memory that is aligned to `given`.
  [[nodiscard]] MPI_Aint padded_size(MPI_Aint given) const {
    if (window_.size == 0) return 0;
    return round_up(window_.size, page_size()) + own_alignment() - given;
  }

  /// Tells every rank how far this one's `base` is from the next multiple of `alignment`.
  void gather_padding(MPI_Aint alignment) {
    const auto address = reinterpret_cast<MPI_Aint>(window_.base);
    const MPI_Aint padding = window_.size != 0 ? round_up(address, alignment) - address : 0;
    window_.padding.resize(hints_.size());
    check_host(
        PMPI_Allgather(&padding, 1, MPI_AINT, window_.padding.data(), 1, MPI_AINT, communicator_));
  }
  void skip_padding() {
    if (window_.size != 0) window_.base = static_cast<char*>(window_.base) + window_.padding[rank_];
  }

  int allocate_in_oriel(decltype(oriel_window_allocate)& allocator, bool pads) {
    const MPI_Aint size = pads ? padded_size(page_size()) : window_.size;
    if (const int code =
            allocator(group_.get(), size, options_.data(), &window_.oriel, ORIEL_FOREVER))
      return code;
    window_.base = oriel_window_local(window_.oriel);
    window_.exposes_padding = pads;
    if (!pads) return ORIEL_OK;
    gather_padding(own_alignment());
    skip_padding();
    return ORIEL_OK;
  }

  void allocate_in_host(bool is_noncontiguous) {
    const bool is_last = rank_ + 1 == std::ssize(hints_);
    const MPI_Aint size =
        is_noncontiguous ? padded_size(0) : window_.size + (is_last ? first_alignment() - 1 : 0);
    check_host(ORIEL_HOST(MPI_Win_allocate_shared)(size, 1, MPI_INFO_NULL, communicator_,
                                                   &window_.base, &window_.host_memory));
    gather_padding(is_noncontiguous ? own_alignment() : first_alignment());
    if (!is_noncontiguous)
      std::ranges::fill(window_.padding, MPI_Aint{window_.padding[window_.first_rank()]});
    skip_padding();
  }

  Window& window_;
  MPI_Comm communicator_;
  std::span<const MemoryHints> hints_;
  std::unique_ptr<oriel_group, FreeGroup> group_;
  int rank_;
  std::vector<std::string> chosen_;
  std::vector<const char*> options_;
};

}  // namespace

void open_window(Window& window, MPI_Comm communicator, std::span<const MemoryHints> hints) {
  Placement placement(window, communicator, hints);
  if (window.flavour == MPI_WIN_FLAVOR_CREATE) return placement.create();
  if (window.flavour == MPI_WIN_FLAVOR_DYNAMIC) return placement.create_dynamic();
  window.flavour == MPI_WIN_FLAVOR_ALLOCATE ? placement.allocate() : placement.allocate_shared();
}

void* shared_address(const Window& window, int rank) {
  static const auto query_host = ORIEL_HOST(MPI_Win_shared_query);
  void* address = nullptr;
  MPI_Aint size = 0;
  int unit = 0;
  window.host_memory != MPI_WIN_NULL
      ? check_host(query_host(window.host_memory, rank, &size, &unit, &address))
      : check(oriel_window_shared(window.oriel, rank, &address));
  return static_cast<char*>(address) + (window.padding.empty() ? 0 : window.padding[rank]);
}

}  // namespace oriel::mpi
