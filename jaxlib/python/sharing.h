// Several arrays on the same storage. Deleting or donating one leaves the others alive.

#pragma once

#include "jaxlib/python/module.h"

namespace javelin {

void BindSharing(py::module_& module);

}  // namespace javelin
