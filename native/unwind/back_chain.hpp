// Cleans the user part of PowerPC call chains.
//
// The kernel cannot know whether the running function has stored its return address, so it records both places that
// may hold it: after the running address comes the link register, and then the slot for it in the frame above. One of
// the two is often left over from an earlier call, and the function's CFI says which.
#pragma once

#include <vector>

#include "unwind/walker.hpp"

namespace offperf {

// `chain` is a running address and what the kernel recorded after it. True if an entry was removed.
bool drop_false_callers(const ProcessCode& process, std::vector<u64>& chain);

}  // namespace offperf
