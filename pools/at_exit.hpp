// Runs an action when its scope ends, however it does.
#pragma once

namespace oriel::pools {

template <class Action>
struct AtExit {
  ~AtExit() { action(); }
  Action action;
};
template <class Action>
AtExit(Action) -> AtExit<Action>;

}  // namespace oriel::pools
