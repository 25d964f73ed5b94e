// Batches of matrix products, on XLA's threads. Large ones are single-threaded OpenBLAS calls.

#pragma once

#include "xla/ffi/api/c_api.h"

namespace javelin {

// The custom call (x, y) -> result, on real or complex numbers of single or double precision.
// The result is dense, [batch..., m, n].
//
// Its attributes are arrays. `extents` is (batch..., m, n, k). `x_strides` and `y_strides` give
// each operand's steps, in elements, along (batch..., its free axis, k). One of the last two must
// be 1.
XLA_FFI_Handler* MatmulHandler();

}  // namespace javelin
