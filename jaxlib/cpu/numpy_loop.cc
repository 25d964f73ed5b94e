// Calls the inner loop of one of NumPy's ufuncs, so that a compiled program gets the very bits of
// an eager operation. The options are the loop's address and its data. An operand is a scalar, or
// has the shape of the result.

#include <cstdint>

#include "jaxlib/cpu/kernel.h"

namespace javelin {
namespace {

using Loop = void (*)(char** arrays, const intptr_t* size, const intptr_t* steps, void* data);

void RunLoop(const Call& call) {
  const Tensor& result = call.results[0];
  const intptr_t size = result.count();
  if (size == 0) return;
  char* arrays[3];
  intptr_t steps[3];
  size_t count = 0;
  for (const Tensor& x : call.operands) {
    arrays[count] = x.As<char>();
    steps[count++] = x.shape.empty() ? 0 : x.bytes / size;
  }
  arrays[count] = result.As<char>();
  steps[count] = result.bytes / size;
  reinterpret_cast<Loop>(call.options[0])(arrays, &size, steps,
                                          reinterpret_cast<void*>(call.options[1]));
}

const Kernel kNumpyLoop("numpy_loop", RunLoop);

}  // namespace
}  // namespace javelin
