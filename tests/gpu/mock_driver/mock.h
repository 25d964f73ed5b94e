// NVIDIA's driver and libraries, as far as XLA's real plugin needs them to believe in an H100.
// Device memory is the host's, and work on a stream is done at once. Copies are real, but no kernel
// runs, so a program's results are arbitrary. The plugin takes an absent function for a failure.

#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace mock {

// Adds an entry to the record that tests read.
void Record(std::string_view name, size_t bytes = 0);

// The number in an environment variable.
int64_t Setting(const char* variable, int64_t otherwise);

// A value for a handle that is never dereferenced, and that nothing else has.
void* NewHandle();

// That of this thread's context, or -1.
int CurrentDevice();
CUcontext ContextOf(int device);

}  // namespace mock

#define VISIBLE extern "C" __attribute__((visibility("default")))

// Defines an entry point, which needs to name only the parameters that it reads. Zero is success.
// `cuda.h` turns some names into those of later versions, so they are expanded before quoting.
#define MOCK(name, ...) MOCK_EXPANDED(name, __VA_ARGS__)
#define MOCK_EXPANDED(name, ...)                      \
  VISIBLE int Mock##name(__VA_ARGS__) __asm__(#name); \
  int Mock##name(__VA_ARGS__)

// Entry points that are only recorded, and those that also give a handle in their first argument.
#define SUCCEEDS(name)   \
  MOCK(name) {           \
    mock::Record(#name); \
    return 0;            \
  }
#define CREATES(name)          \
  MOCK(name, void** made) {    \
    mock::Record(#name);       \
    *made = mock::NewHandle(); \
    return 0;                  \
  }
// One that gives a constant in its first argument.
#define GIVES(name, type, value) \
  MOCK(name, type* given) {      \
    *given = value;              \
    return 0;                    \
  }
