#pragma once

#include <optional>
#include <set>
#include <string>

#include "daemon/model/reason.h"
#include "proto/local.pb.h"

// The parts of a command's environment that matter to some entries only, and so are not in the key.
namespace kiln {

struct Surroundings {
  std::set<std::string> variables;  // Whose values count.
  std::set<std::string> programs;   // The names that it sought on PATH,
  std::set<std::string> libraries;  // on the loader's path,
  std::set<std::string> specs;      // and on the linker's, where gcc looks for its specs.
};

void record_surroundings(const pb::Report& report, Surroundings surroundings, pb::Inputs& inputs);
// Adds those of a step's entry.
void inherit_surroundings(const pb::Inputs& step, const pb::Command& command, Surroundings& surroundings);

Result<void> check_surroundings(const pb::Inputs& inputs, const pb::Command& command);

}  // namespace kiln
