#pragma once

#include <string>

#include "daemon/pipeline/pipeline.h"

namespace kiln {

// Answers requests from one cache directory, on any thread.
class Service {
 public:
  explicit Service(const std::string& cache_directory)
      : store_(cache_directory), statistics_(store_.counters()), pipeline_(store_, statistics_) {}

  // An error becomes the reply.
  pb::Reply answer(const pb::Request& request);
  // Saves counters and evicts. What fails now is tried again at the next call.
  void maintain();

 private:
  pb::Reply control(pb::Control control);

  Store store_;
  Statistics statistics_;
  Pipeline pipeline_;
  std::mutex maintenance_mutex_;
};

}  // namespace kiln
