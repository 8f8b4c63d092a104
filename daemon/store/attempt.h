#pragma once

#include <exception>
#include <functional>

namespace kiln {

// For a write that no answer depends on.
inline void attempt(const std::function<void()>& chore) {
  try {
    chore();
  } catch (const std::exception&) {
    // The next compile that stores meets the same fault, and has a user to tell.
  }
}

}  // namespace kiln
