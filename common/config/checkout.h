#pragma once

#include "common/os/environment.h"

namespace kiln {

// `kiln run` sets it to a name for the build, a colon, and the directory in which it started.
inline constexpr std::string_view kBuildVariable = "KILN_BUILD";

// The directories that a compile's paths start from, without links. They are guesses: a wrong one costs hits,
// and nothing else.
struct Checkout {
  std::string sources;             // The top of the checkout. Empty if there is no sign of one.
  std::string build;               // The top of the build directory, or else the working directory.
  std::string above;               // Where the command's ../ leads, if that is outside both.
  Strings random;                  // What a Python build or a JIT compiler has made under `kiln run`.
  bool is_built_in_place = false;  // The working directory holds the source, and is no build directory.
};

// `directory` has no links in it.
Checkout find_checkout(const std::string& directory, const Strings& arguments,
                       const Environment& environment);

}  // namespace kiln
