// Functions of the C library, for generated code to call where it has no formula of its own.

#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace javelin {

// `vectors` holds each operand's `lanes` numbers, one operand after another, and the results
// replace the first. A complex operand or result is two vectors: real and imaginary parts.
using ElementaryFunction = void (*)(void* vectors, int64_t lanes);

// By the graph's name for the operation and a suffix: _f32, _f64, _c64 or _c128.
const std::map<std::string, ElementaryFunction>& ElementaryFunctions();

}  // namespace javelin
