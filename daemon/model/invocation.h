#pragma once

#include <string>

#include "common/text.h"

namespace kiln {

// A command that compiles one source. Paths are as the command spells them.
struct Invocation {
  std::string source;
  std::string output;
  // With response files expanded, and without options that cannot change the result.
  Strings arguments;
  // Options that reach the compiler in other ways, and so may name further outputs.
  Strings implicit_arguments;
  bool targets_this_cpu = false;
  bool targets_this_gpu = false;
};

}  // namespace kiln
