#include "jaxlib/pjrt/plugin.h"

#include <dlfcn.h>
#include <pthread.h>

#include <iterator>
#include <memory>

#include "xla/pjrt/c/pjrt_c_api_ffi_extension.h"

namespace javelin {
namespace {

// The oldest API that has every function we call.
constexpr int kOldestMinorVersion = 81;

// How many forks lie between the first process that asked and this one.
int ForkDepth() {
  static int depth = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth;
}

const char* StatusName(PJRT_Error_Code code) {
  static const char* const kNames[] = {"OK",
                                       "CANCELLED",
                                       "UNKNOWN",
                                       "INVALID_ARGUMENT",
                                       "DEADLINE_EXCEEDED",
                                       "NOT_FOUND",
                                       "ALREADY_EXISTS",
                                       "PERMISSION_DENIED",
                                       "RESOURCE_EXHAUSTED",
                                       "FAILED_PRECONDITION",
                                       "ABORTED",
                                       "OUT_OF_RANGE",
                                       "UNIMPLEMENTED",
                                       "INTERNAL",
                                       "UNAVAILABLE",
                                       "DATA_LOSS",
                                       "UNAUTHENTICATED"};
  return static_cast<size_t>(code) < std::size(kNames) ? kNames[code] : "UNKNOWN";
}

}  // namespace

Plugin::Plugin(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    throw RuntimeError(std::string("Cannot load the PJRT plugin: ") + dlerror());
  }
  auto get_api = reinterpret_cast<const PJRT_Api* (*)()>(dlsym(library, "GetPjrtApi"));
  if (get_api == nullptr) {
    throw RuntimeError(path + " is not a PJRT plugin: it does not export GetPjrtApi.");
  }
  api_ = get_api();
  if (api_ == nullptr) throw RuntimeError(path + " gave no PJRT API.");
  const PJRT_Api_Version& version = api_->pjrt_api_version;
  if (version.major_version != PJRT_API_MAJOR || version.minor_version < kOldestMinorVersion) {
    throw RuntimeError(path + " implements PJRT " + std::to_string(version.major_version) + "." +
                       std::to_string(version.minor_version) + ", but 0." +
                       std::to_string(kOldestMinorVersion) + " or a later 0.x is needed.");
  }
  // A child that loads the plugin again gets its parent's copy.
  static auto* first_loads = new std::map<const PJRT_Api*, int>;
  forks_at_load_ = first_loads->emplace(api_, ForkDepth()).first->second;
  PJRT_ARGS(PJRT_Plugin_Initialize, initialize);
  Check(api_->PJRT_Plugin_Initialize(&initialize));
}

NamedValues Plugin::Attributes() const {
  PJRT_ARGS(PJRT_Plugin_Attributes, args);
  Check(api_->PJRT_Plugin_Attributes(&args));
  return ValuesOf({args.attributes, args.num_attributes});
}

NamedValues ValuesOf(std::span<const PJRT_NamedValue> list) {
  NamedValues values;
  for (const PJRT_NamedValue& given : list) {
    Value& value = values[{given.name, given.name_size}];
    switch (given.type) {
      case PJRT_NamedValue_kBool:
        value = given.bool_value;
        break;
      case PJRT_NamedValue_kInt64:
        value = given.int64_value;
        break;
      case PJRT_NamedValue_kFloat:
        value = given.float_value;
        break;
      case PJRT_NamedValue_kString:
        value = std::string(given.string_value, given.value_size);
        break;
      case PJRT_NamedValue_kInt64List:
        value = std::vector(given.int64_array_value, given.int64_array_value + given.value_size);
    }
  }
  return values;
}

const PJRT_Extension_Base* Plugin::Extension(PJRT_Extension_Type type) const {
  const PJRT_Extension_Base* extension = api_->extension_start;
  while (extension != nullptr && extension->type != type) extension = extension->next;
  return extension;
}

void Plugin::Throw(PJRT_Error* error) const { throw Translate(error); }

RuntimeError Plugin::Translate(PJRT_Error* error) const {
  PJRT_ARGS(PJRT_Error_Message, message);
  message.error = error;
  api_->PJRT_Error_Message(&message);
  PJRT_ARGS(PJRT_Error_GetCode, code);
  code.error = error;
  Discard(api_->PJRT_Error_GetCode(&code));
  std::string text = std::string(StatusName(code.code)) + ": ";
  text.append(message.message, message.message_size);
  Discard(error);
  return RuntimeError(text);
}

void Plugin::Discard(PJRT_Error* error) const noexcept {
  if (error == nullptr) return;
  PJRT_ARGS(PJRT_Error_Destroy, args);
  args.error = error;
  api_->PJRT_Error_Destroy(&args);
}

void Plugin::Await(PJRT_Event* event) const {
  PJRT_ARGS(PJRT_Event_Await, args);
  args.event = event;
  PJRT_Error* error = api_->PJRT_Event_Await(&args);
  Destroy(event);
  Check(error);
}

void Plugin::Destroy(PJRT_Event* event) const noexcept {
  PJRT_ARGS(PJRT_Event_Destroy, args);
  args.event = event;
  Discard(api_->PJRT_Event_Destroy(&args));
}

void Plugin::OnReady(PJRT_Event* event, std::function<void(std::exception_ptr)> action) const {
  struct Waiter {
    const Plugin& plugin;
    std::function<void(std::exception_ptr)> action;
  };
  PJRT_ARGS(PJRT_Event_OnReady, args);
  args.event = event;
  args.user_arg = new Waiter{*this, std::move(action)};
  args.callback = [](PJRT_Error* error, void* argument) {
    std::unique_ptr<Waiter> waiter(static_cast<Waiter*>(argument));
    waiter->action(error ? std::make_exception_ptr(waiter->plugin.Translate(error)) : nullptr);
  };
  PJRT_Error* error = api_->PJRT_Event_OnReady(&args);
  Destroy(event);
  Check(error);
}

bool Plugin::was_forked() const { return ForkDepth() != forks_at_load_; }

void Plugin::CheckNotForked() const {
  if (!was_forked()) return;
  throw RuntimeError(
      "This process was forked after XLA had started, and XLA's threads did not come with it, so "
      "it cannot compile, run or wait for a compiled program. Start workers with "
      "multiprocessing.get_context('spawn') or 'forkserver', or fork before the first use of jit.");
}

void Plugin::RegisterCustomCall(const std::string& name, void* handler,
                                const std::string& platform) const {
  const PJRT_Extension_Base* extension = Extension(PJRT_Extension_Type_FFI);
  if (extension == nullptr) throw RuntimeError("This PJRT plugin does not support custom calls.");
  PJRT_ARGS(PJRT_FFI_Register_Handler, args);
  args.target_name = name.data();
  args.target_name_size = name.size();
  args.handler = handler;
  args.platform_name = platform.data();
  args.platform_name_size = platform.size();
  Check(reinterpret_cast<const PJRT_FFI_Extension*>(extension)->register_handler(&args));
}

}  // namespace javelin
