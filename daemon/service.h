#pragma once

#include <string>

#include "daemon/inspector.h"

namespace kiln {

// Answers requests from one cache directory, on any thread.
class Service {
 public:
  explicit Service(const std::string& cache_directory) : store_(cache_directory) {}

  // An error becomes the reply.
  pb::Reply answer(const pb::Request& request, const Caller& caller = {});
  const Store& store() const { return store_; }
  FarmDesk& farm_desk() { return farm_desk_; }
  Chronicle& chronicle() { return chronicle_; }
  DaemonSite& site() { return inspector_.site(); }
  // Saves counters and evicts. What fails now is tried again at the next call.
  void maintain();

 private:
  pb::Reply route(const pb::Request& request, const Caller& caller);
  pb::Reply control(pb::Control control);
  void take_hit_check(const pb::HitCheck& check);
  pb::Reply inspect(const std::string& question);
  void add_note(pb::Event::Outcome outcome, pb::Event event = {});

  Store store_;
  Chronicle chronicle_{store_.counters(), store_.journal_directory()};
  FileKnowledge files_;
  FarmDesk farm_desk_{store_, files_};
  Pipeline pipeline_{store_, chronicle_, farm_desk_, files_};
  Inspector inspector_{store_, chronicle_, farm_desk_, pipeline_.last_compiles()};
  std::mutex maintenance_mutex_;
};

}  // namespace kiln
