// The way from a program under Wine to the Linux programs and paths around it.
#pragma once

#include "system.h"

namespace standin {

// In the letter case of the files that exist. A relative path stays relative.
std::string linux_path(const std::string& path);
// For a list like INCLUDE. The separator stays a semicolon.
std::string linux_paths(const std::string& list);
// A relative path stays relative, and one that has a drive is left alone.
std::string windows_path(const std::string& path);

struct Outcome {
  int status = 0;
  std::string out;
  std::string error;
};

// Runs in the current directory, with only the given NAME=VALUE variables.
Outcome run_on_linux(const Words& command, const Words& variables = {});

// A directory under TMP that goes away with the files that were named in it.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::string file(const std::string& name);

 private:
  std::string directory_;
  Words files_;
};

}  // namespace standin
