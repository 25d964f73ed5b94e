// Waits that Ctrl-C can end. They raise what a signal handler raises.

#pragma once

#include <functional>

#include "jaxlib/pjrt/buffer.h"
#include "jaxlib/python/bindings.h"

namespace javelin {

// An interruption marks the work as abandoned on `client`, which may be null.
void Await(const std::shared_ptr<Completion>& completion, const Client* client);

// Also throws the error of the program that was to fill the buffer.
void Await(const Buffer& buffer);

// Runs `work` without the GIL. After an interruption it goes on in the background, so it must own
// all that it uses, and none of that may be a Python object.
void RunInterruptibly(std::function<void()> work, const Client* client = nullptr);

}  // namespace javelin
