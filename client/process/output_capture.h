#pragma once

#include <string>

#include "proto/records.pb.h"

namespace kiln {

using Texts = google::protobuf::RepeatedPtrField<pb::Text>;

void print(const Texts& texts);

// What a compiler can learn about its standard streams that changes its colours, line widths or encoding.
std::string describe_terminal();

// Keeps a compiler's text, in order. Past 16 MiB it prints the text and keeps none.
class OutputCapture {
 public:
  void add(bool is_stderr, std::string_view bytes);

  bool overflowed() const { return overflowed_; }
  const Texts& so_far() const { return texts_; }
  Texts take() { return std::move(texts_); }

 private:
  Texts texts_;
  size_t size_ = 0;
  bool overflowed_ = false;
};

}  // namespace kiln
