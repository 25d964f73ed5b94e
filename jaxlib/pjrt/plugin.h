// A loaded PJRT plugin, and the way to call into it.

#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "xla/pjrt/c/pjrt_c_api.h"

// Declares the zeroed argument record `args` of a PJRT function.
#define PJRT_ARGS(function, args) \
  function##_Args args { .struct_size = function##_Args_STRUCT_SIZE }

namespace javelin {

// A failure that a plugin reported. Python sees it as JaxRuntimeError.
class RuntimeError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Value = std::variant<bool, int64_t, float, std::string, std::vector<int64_t>>;
using NamedValues = std::map<std::string, Value>;

NamedValues ValuesOf(std::span<const PJRT_NamedValue> list);

// Plugins stay loaded until the process ends, since their threads may outlive any owner.
class Plugin {
 public:
  explicit Plugin(const std::string& path);

  const PJRT_Api* operator->() const { return api_; }

  // What the plugin says of itself, such as the versions of StableHLO that it reads.
  NamedValues Attributes() const;
  // Null if the plugin lacks it.
  const PJRT_Extension_Base* Extension(PJRT_Extension_Type type) const;

  // Takes ownership of `error`, and throws it unless it is null.
  void Check(PJRT_Error* error) const {
    if (error != nullptr) Throw(error);
  }

  // For destructors and callbacks, which have nobody to report to.
  void Discard(PJRT_Error* error) const noexcept;

  // Waits for `event`, destroys it, and throws the error that it carried, if any.
  void Await(PJRT_Event* event) const;
  void Destroy(PJRT_Event* event) const noexcept;
  // Destroys `event`, and calls `action` on some thread once it has happened or failed. Its
  // argument is the failure, or null.
  void OnReady(PJRT_Event* event, std::function<void(std::exception_ptr)> action) const;

  // Whether this process was forked after the plugin had loaded, and so lacks its threads.
  bool was_forked() const;
  void CheckNotForked() const;

  // Makes an XLA FFI handler callable as `stablehlo.custom_call @name`.
  void RegisterCustomCall(const std::string& name, void* handler,
                          const std::string& platform) const;

 private:
  [[noreturn]] void Throw(PJRT_Error* error) const;
  // Takes ownership of `error`.
  RuntimeError Translate(PJRT_Error* error) const;

  const PJRT_Api* api_;
  int forks_at_load_;
};

}  // namespace javelin
