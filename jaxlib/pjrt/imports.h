// The table through which a loaded library calls the functions of others.

#pragma once

#include <string_view>

namespace javelin {

// Makes `library`, a handle from dlopen, call `replacement` in place of the function `name`. Other
// libraries are not affected. Does nothing if it has no such import.
void RedirectImport(void* library, std::string_view name, void* replacement);

}  // namespace javelin
