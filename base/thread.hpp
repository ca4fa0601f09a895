// Starts the library's own threads.
#pragma once

#include <functional>
#include <thread>

namespace oriel::base {

/// The thread blocks every signal, so it never takes the program's. It is running on return, so
/// what its start costs does not fall in the midst of the program's traffic. Throws
/// `out_of_memory` if the system refuses.
std::thread start_thread(std::function<void()> work, const char* name = "oriel");

}  // namespace oriel::base
