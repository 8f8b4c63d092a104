#pragma once

#include <string>
#include <vector>

#include "common/config/settings.h"

// The parts of `kiln doctor`.
namespace kiln {

struct Diagnosis {
  enum class Status { Ok, Warning, Fault };
  struct Check {
    Status status;
    std::string subject;
    std::string finding;
    std::string remedy;
  };

  void ok(const std::string& subject, const std::string& finding) {
    checks.push_back({Status::Ok, subject, finding, ""});
  }
  void warn(const std::string& subject, const std::string& finding, const std::string& remedy) {
    checks.push_back({Status::Warning, subject, finding, remedy});
  }
  void fault(const std::string& subject, const std::string& finding, const std::string& remedy) {
    checks.push_back({Status::Fault, subject, finding, remedy});
  }

  std::vector<Check> checks;
};

// Returns whether misses would be sent to its workers.
bool check_farm(const Settings& settings, Diagnosis& diagnosis);

// Changes this process's variables, so it comes last. Without names, it takes the compilers on PATH.
void check_compilers(Strings names, const Settings& settings, bool has_workers, Diagnosis& diagnosis);

}  // namespace kiln
