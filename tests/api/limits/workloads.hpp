// What the tests of limits have a job do. A workload allocates nothing itself, so whatever it
// throws is Oriel's, and it ends the process on a wrong answer.
#pragma once

#include <oriel/oriel.hpp>

namespace oriel::test {

/// With these, a failure that no call collects is ignored, since the tests cause many.
Options quiet_options();

/// A sweep refuses every so many allocations in turn. ORIEL_TEST_STRIDE=1 has it try them all.
int sweep_stride();

/// Eager, rendezvous, unexpected, matched and given-up messages, with layouts and a queue.
void pass_messages(Node& node);
/// Collectives, also in a new group.
void run_collectives(Node& node);
/// Every kind of epoch, on an allocated and a dynamic window.
void use_windows(Node& node);
/// The three above.
void do_everything(Node& node);

/// How a process under a limit ends.
enum class Ending { worked, got_error, died };
/// Its exit status after an `Error`. Libraries that give up exit with 1.
inline constexpr int got_an_error = 3;

/// Runs `work`, and gives the code of the `Error` that it throws, if any.
template <class Work>
std::error_code code_from(Work work) {
  try {
    work();
    return {};
  } catch (const Error& error) {
    return error.code();
  }
}

}  // namespace oriel::test
