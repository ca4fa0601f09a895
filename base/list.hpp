// Intrusive lists whose members leave them in constant time, and on destruction.
#pragma once

#include <boost/intrusive/list.hpp>

namespace oriel::base {

using ListHook =
    boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <class T, ListHook T::*Hook>
using List = boost::intrusive::list<T, boost::intrusive::member_hook<T, ListHook, Hook>,
                                    boost::intrusive::constant_time_size<false>>;

}  // namespace oriel::base
