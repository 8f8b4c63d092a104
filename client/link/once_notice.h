#pragma once

#include <string>
#include <string_view>

#include "common/os/environment.h"

namespace kiln {

// Lets the many launchers of a build mention one problem once, through a file in the temporary
// directory: the cache directory may be what is broken.
class OnceNotice {
 public:
  OnceNotice(const Environment& environment, std::string_view subject);

  bool is_known() const { return known_; }
  // Silent if a launcher has announced it in the last ten minutes.
  void announce(std::string_view message);
  void end();

 private:
  std::string marker_;
  bool known_ = false;
};

}  // namespace kiln
