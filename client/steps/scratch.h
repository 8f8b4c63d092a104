#pragma once

#include <string>

#include "client/children.h"
#include "common/files.h"

namespace kiln {

// A private directory for one compile's steps, which this process and its children reach as kScratch.
class Scratch {
 public:
  explicit Scratch(std::string_view temporary_directory);
  ~Scratch() { remove(); }

  const std::string& real_path() const { return path_; }

 private:
  void remove() const;

  std::string path_;
  Handle inherited_;
  children::OnStop on_stop_{[this] { remove(); }};
};

}  // namespace kiln
