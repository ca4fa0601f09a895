#include "base/error.hpp"

namespace oriel {

const char* words_for(Errc cause) noexcept {
  switch (cause) {
    case Errc::would_block:
      return "the operation would have to wait; try again";
    case Errc::timed_out:
      return "the deadline passed; allow more time, or see what the other rank is doing";
    case Errc::invalid_argument:
      return "an argument is not valid";
    case Errc::invalid_rank:
      return "no such rank; use one from 0 to the group's size less one";
    case Errc::out_of_range:
      return "the access goes past the end of the window; check it against Window::size";
    case Errc::truncated:
      return "the message was truncated; probe for its size, and pass a larger buffer";
    case Errc::too_large:
      return "it is past a limit: eager_limit bytes for a try_ call, or a layout's; use the plain "
             "call, or several";
    case Errc::unsupported_reduction:
      return "this reduction does not apply here; bitwise and logical ones and compare-swap "
             "need integers, min and max real numbers, min_loc and max_loc Located pairs, and "
             "allreduce takes neither replace nor no_op";
    case Errc::no_epoch:
      return "no open epoch covers that rank; begin one with a lock, a fence or start";
    case Errc::window_freed:
      return "the window has been freed; keep it until every rank is done with it";
    case Errc::out_of_memory:
      return "out of memory, or at one of the process's limits; ask for less, or see 'ulimit -a'";
    case Errc::bad_option:
      return "an option is not valid";
    case Errc::wire_unavailable:
      return "the wire cannot be opened";
    case Errc::permission_denied:
      return "the process lacks a privilege that the wire needs";
    case Errc::peer_unreachable:
      return "the peer did not answer in time; check that it runs, that the wire joins the two "
             "at its mtu and that both have the same key, or raise ORIEL_JOIN_TIMEOUT_MS";
    case Errc::peer_lost:
      return "the peer has left the job, died or fallen silent; see its own output, and check that "
             "it makes the matching call before its Node ends";
    case Errc::protocol_violation:
      return "the peer runs another release of Oriel, or broke the protocol; run one release on "
             "all ranks";
    case Errc::group_broken:
      return "the ranks are out of step, since a collective failed or was skipped; end the job";
    case Errc::not_locked:
      return "there is no such lock to release; unlock once for each lock";
    case Errc::epoch_open:
      return "an epoch on this window is in the way; end it first";
    case Errc::locks_disabled:
      return "the window has the option no_locks; clear it, or use fence or post and start";
    case Errc::not_attached:
      return "no attached region holds that memory; attach all of it as one region";
    case Errc::already_attached:
      return "the region overlaps one that is attached; detach that one first";
    case Errc::wrong_flavour:
      return "this kind of window has no such call; attach and detach need a dynamic window, "
             "a neighbour's memory a shared one, and a named one has only locks";
    case Errc::windows_left:
      return "windows were not freed; free each before leaving the job";
    case Errc::cannot_pin:
      return "the network device could not pin the memory; raise the memlock limit (ulimit -l), "
             "and pass only memory that is mapped and writable";
    case Errc::link_failed:
      return "the port is down, the path's MTU has fallen, or the RDMA queue pair to that rank is "
             "in error; see 'oriel doctor' and the kernel's log on both hosts";
    case Errc::dataplane_lost:
      return "the dataplane process has stopped, or has dropped this program; its log should say "
             "why";
    case Errc::too_many_clients:
      return "no more clients are taken; try again once one has left, or raise the limit";
    case Errc::wrong_key:
      return "the server has another key; give both sides the same ORIEL_KEY_FILE";
    case Errc::unknown_name:
      return "the server has no window of that name; check the spelling, or ask again later";
    case Errc::read_only:
      return "clients may only read this window; take a shared lock, and write nothing";
    case Errc::owner_died:
      return "a rank died with the exclusive lock, and may have left a change half made; lock "
             "with Lock::repair, and put the window right";
    case Errc::log_failed:
      return "a recovery log or checkpoint cannot be written or read; check the disk and the "
             "logger";
    case Errc::diverged:
      return "the program took another path on replay; let nothing but Oriel's answers and its "
             "restored state decide its calls";
    case Errc::not_recoverable:
      return "replay cannot cover this; do without it, or run without --recover";
    case Errc::encryption_mismatch:
      return "one side has the wire option encrypt=off and the other has not; give it to both or "
             "to neither";
  }
  return "unknown error";
}

namespace {

class Category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "oriel"; }
  [[nodiscard]] std::string message(int cause) const override {
    return words_for(static_cast<Errc>(cause));
  }
};

}  // namespace

const std::error_category& error_category() noexcept {
  static const Category category;
  return category;
}

}  // namespace oriel
