// What an nvcc command line asks for.
#pragma once

#include <map>
#include <set>

#include "system.h"

namespace standin {

struct Architecture {
  std::set<int> machine_code;  // The sm_ numbers to assemble its PTX for.
  bool embed_ptx = false;
};

struct NvccOptions {
  Words arguments;  // With the variables and option files expanded.
  std::string source, object, host_compiler, keep_directory, dependency_file, dependency_target;
  std::string standard = "c++17";
  std::map<int, Architecture> architectures;  // By compute_ number.

  // Pieces of command lines, each with a blank at its end.
  std::string host_options, include_options, macro_options, ptxas_options;

  bool compile = false;
  bool is_cuda = false;
  bool dry_run = false;
  bool verbose = false;
  bool version = false;
  bool keep = false;
  bool local_environment = false;
  bool host_debug = false;
  bool device_debug = false;
  bool line_info = false;
  bool dependencies = false;
};

// Reads NVCC_PREPEND_FLAGS, the command line and NVCC_APPEND_FLAGS.
NvccOptions read_nvcc_options();

// In double quotes, by the rules of the C runtime.
std::string in_quotes(const std::string& word);

}  // namespace standin
