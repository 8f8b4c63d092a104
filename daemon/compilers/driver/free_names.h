#pragma once

#include <map>

#include "daemon/compilers/driver/option.h"
#include "daemon/model/invocation.h"

namespace kiln {

// Collects the options that name a command's object, its depfile and that file's target.
class FreeNameScan {
 public:
  // `index` is that of the argument which ends in `value`.
  void note(const OptionRow& row, size_t index, std::string_view argument, std::string_view value);
  // Empty unless all names are such that any other could stand in their place.
  Invocation::FreeNames finish(const Invocation& invocation) &&;

 private:
  Invocation::FreeNames names_;
  std::map<Role, std::string> values_;
  bool is_target_raw_ = false;
  bool is_plain_ = true;
};

}  // namespace kiln
