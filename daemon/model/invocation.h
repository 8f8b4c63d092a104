#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/text.h"

namespace kiln {

// A command that compiles one source, or links device code. Paths are as the command spells them.
struct Invocation {
  enum class Kind { Gnu, Cl, Nvcc, DeviceLink };
  struct ResponseFile {
    std::string path;
    std::string text;
  };
  // What shapes the depfile that nvcc writes itself.
  struct NvccDepfile {
    std::string target;
    bool system_headers = true;
    bool phony_targets = false;
  };

  Kind kind = Kind::Gnu;
  std::string source;  // For a device link, its first input.
  std::string output;
  // With response files expanded, and without options that cannot change the result.
  Strings arguments;
  // Options that reach the compiler in other ways, and so may name further outputs.
  Strings implicit_arguments;
  std::vector<ResponseFile> response_files;
  NvccDepfile depfile;
  bool targets_this_cpu = false;
  bool targets_this_gpu = false;
};

}  // namespace kiln
