// The record of calls.

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <string>
#include <utility>

#include "tests/gpu/mock_driver/mock.h"

namespace mock {
namespace {

// The plugin's threads outlive static destructors.
std::mutex mutex;
std::string& record = *new std::string;
bool is_recording = false;

}  // namespace

void Record(std::string_view name, size_t bytes) {
  std::lock_guard lock(mutex);
  if (is_recording) record.append(name).append(" " + std::to_string(bytes) + "\n");
}

int64_t Setting(const char* variable, int64_t otherwise) {
  const char* text = std::getenv(variable);
  return text ? std::atoll(text) : otherwise;
}

void* NewHandle() {
  static std::atomic<uintptr_t> last = 0x1000;
  return reinterpret_cast<void*>(last += 64);
}

VISIBLE void MockStartRecord() {
  std::lock_guard lock(mutex);
  is_recording = true;
}

// Ends the record, and gives its lines. Each has a name and a number of bytes.
VISIBLE const char* MockEndRecord() {
  std::lock_guard lock(mutex);
  static std::string& lines = *new std::string;
  is_recording = false;
  lines = std::exchange(record, {});
  return lines.c_str();
}

}  // namespace mock
