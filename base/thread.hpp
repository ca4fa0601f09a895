// Starts the library's own threads.
#pragma once

#include <functional>
#include <thread>

namespace oriel::base {

/// The thread blocks every signal but SIGBUS, so that it never receives one meant for the program.
/// It is already running on return, so its start-up cost does not delay later traffic. Throws
/// `out_of_memory` if the system refuses.
std::thread start_thread(std::function<void()> work, const char* name = "oriel");

}  // namespace oriel::base
