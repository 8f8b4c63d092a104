#pragma once

#include <string>

#include "daemon/pipeline/pipeline.h"

namespace kiln {

// Answers requests from one cache directory, on any thread.
class Service {
 public:
  explicit Service(const std::string& cache_directory)
      : store_(cache_directory), statistics_(store_.counters()), pipeline_(store_, statistics_, farm_desk_) {}

  // An error becomes the reply.
  pb::Reply answer(const pb::Request& request, const Caller& caller = {});
  FarmDesk& farm_desk() { return farm_desk_; }
  // Saves counters and evicts. What fails now is tried again at the next call.
  void maintain();

 private:
  pb::Reply route(const pb::Request& request, const Caller& caller);
  pb::Reply control(pb::Control control);

  Store store_;
  Statistics statistics_;
  FarmDesk farm_desk_{store_};
  Pipeline pipeline_;
  std::mutex maintenance_mutex_;
};

}  // namespace kiln
