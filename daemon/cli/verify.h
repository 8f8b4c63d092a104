#pragma once

namespace kiln {

// `kiln verify`. Returns 1 if the store was damaged.
int run_verify(bool as_json);

}  // namespace kiln
