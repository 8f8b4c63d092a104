#pragma once

#include <map>
#include <vector>

#include "daemon/inputs/files/file_knowledge.h"
#include "daemon/model/invocation.h"
#include "proto/trace.pb.h"

namespace kiln {

struct TracedFile {
  const pb::Access* access = nullptr;
  HashedFile file;
  bool is_executable = false;
};

// What a compile may depend on without naming it to the kernel. It is worked out from which programs ran,
// with which arguments, and from the contents of what they read.
struct UnseenInputs {
  enum class Time {
    Recorded,  // The output holds the mtime.
    Decisive,  // The compiler acts on it.
  };

  VariableSearch::Readers variable_readers;
  std::map<std::string, Time> times;  // By path.
  int wrappers = 0;                   // Scripts and unknown programs that ran.
  bool asks_processor = false;
  bool asks_host = false;
  bool script_reads_clock = false;
  bool uses_gcc_pch = false;
  bool uses_clang_pch = false;
  SourceScan sources;  // With the options, and all else that could define a macro.
};

// `source` is absolute, and `option_texts` are those that no program has among its arguments. Throws
// ChangedFile.
UnseenInputs find_unseen_inputs(const pb::Trace& trace, const std::vector<TracedFile>& files,
                                const std::string& source, const Strings& option_texts,
                                FileKnowledge& knowledge);

// The text of a command's response files, and of the variable through which clang's options can be edited.
Strings option_texts_of(const Invocation& invocation, const Environment& environment);

}  // namespace kiln
