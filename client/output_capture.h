#pragma once

#include <string>

#include "common/files.h"
#include "proto/records.pb.h"

namespace kiln {

using Texts = google::protobuf::RepeatedPtrField<pb::Text>;

void print(const Texts& texts);

// What a compiler can learn about its standard streams that changes its colours or line widths.
std::string describe_terminal();

// Stands in for one of our output streams: a terminal of the same size for a terminal, else a pipe.
struct Channel {
  explicit Channel(bool for_stderr);

  bool is_stderr;
  Handle reader;
  Handle writer;
};

// Keeps a compiler's text, in order. Past 16 MiB it prints the text and keeps none.
class OutputCapture {
 public:
  // Takes what is waiting, and closes the reader at the end of the stream. False if nothing was.
  bool read_from(Channel& channel);

  bool overflowed() const { return overflowed_; }
  Texts take() { return std::move(texts_); }

 private:
  Texts texts_;
  size_t size_ = 0;
  bool overflowed_ = false;
};

}  // namespace kiln
