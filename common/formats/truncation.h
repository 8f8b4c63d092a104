#pragma once

#include <string>

namespace kiln {

// Whether an object, cubin, fatbin, PTX file or one of nvcc's generated sources stops short of its end.
// NVIDIA's tools report success after a failed write. False for other files, and for one that is not there.
bool is_truncated(const std::string& path);

}  // namespace kiln
