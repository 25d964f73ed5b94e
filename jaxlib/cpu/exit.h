// Ending the process while other threads still compute.
//
// `exit` runs the destructors of all libraries. Those of XLA's plugin (oneDNN and LLVM), OpenBLAS
// and ducc free memory that running threads use, or wait for those threads. They cannot be left out
// without also losing other libraries' exit handlers, and XLA cannot cancel its work. So the
// threads that are running such code are ended first, and then `exit` does all that it always does.

#pragma once

#include "jaxlib/cpu/fork.h"

namespace javelin {

// Names a library, by any address in it, whose code may be running when the process exits.
void EndThreadsAtExitIn(const void* library);

// To be called just before `exit`. Ends each thread that is running code of those libraries, of
// OpenBLAS, of this extension, or that a compiler generated. All other threads go on.
void PrepareForExit();

// Stops this thread until the process ends.
[[noreturn]] void Park();

}  // namespace javelin
