#pragma once

#include "client/process/output_capture.h"
#include "common/os/files.h"

namespace kiln {

// Stands in for one of our output streams: a terminal of the same size for a terminal, else a pipe.
struct Channel {
  explicit Channel(bool for_stderr);

  // Takes what is waiting, and closes the reader at the end of the stream. False if nothing was.
  bool read_into(OutputCapture& capture);

  bool is_stderr;
  Handle reader;
  Handle writer;
};

}  // namespace kiln
