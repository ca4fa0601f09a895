// Runs an action when its scope ends, however it does.
#pragma once

namespace oriel::base {

template <class Action>
struct ScopeExit {
  ~ScopeExit() { action(); }
  Action action;
};
template <class Action>
ScopeExit(Action) -> ScopeExit<Action>;

}  // namespace oriel::base
