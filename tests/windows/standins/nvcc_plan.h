// The steps of Windows nvcc, reconstructed from public logs and from the plans of Linux nvcc 13.0.
#pragma once

#include "nvcc_options.h"

namespace standin {

struct Step {
  enum class Kind { kCommand, kResourceFile, kErase, kFilterDependencies };

  Kind kind;
  std::string text;  // A command's line without its redirection, or what a resource file holds.
  std::string file;  // Where a command's stdout goes, or the file that the step writes or erases.
  std::string shown;
};

struct Plan {
  std::vector<Step> steps;
  Words preprocessed;  // The files that dependencies are filtered from.
  Words temporaries;
};

// `includes` is the profile's INCLUDES, and `visual_studio` the directory that holds VC.
Plan make_plan(const NvccOptions& options, const std::string& includes, const std::string& visual_studio);

std::string with_slashes(const std::string& path);

}  // namespace standin
