#pragma once

#include <string_view>

#include "common/digest.h"

namespace kiln {

class KeyBuilder {
 public:
  // Change the tag whenever equal keys could stop meaning equal entries.
  KeyBuilder() { hasher_.add_field("kiln-key-v1"); }

  void add(std::string_view name, std::string_view bytes) {
    hasher_.add_field(name);
    hasher_.add_field(bytes);
  }
  Digest finish() const { return hasher_.finish(); }

 private:
  Hasher hasher_;
};

}  // namespace kiln
