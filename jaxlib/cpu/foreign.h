// The kernel "foreign" calls a user's handler, in the way that XLA's FFI defines.
//
// Its options are the handler's address, n (operand, result) for the arrays that share memory, and
// a dictionary. "n x" is a count and that many x, and bytes are a count and words that hold them.
// A dictionary is n (name as bytes, `XLA_FFI_AttrType`, value), in the order of the names. A value
// is a dictionary, or else an `XLA_FFI_DataType`, a number of elements, and bytes.

#pragma once

#include <stdexcept>

namespace javelin {

// What a handler reported, after the name of its code.
struct HandlerError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace javelin
