#pragma once

#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <mutex>

#include "common/base/text.h"

namespace kiln {

// What a worker has done since it started, in bounded memory, for any number of threads.
class Activity {
 public:
  enum Outcome { Succeeded, Failed, Broken, Cancelled, kOutcomes };
  static constexpr const char* kOutcomeNames[] = {"succeeded", "failed", "error", "cancelled"};

  struct Action {
    std::string name;  // The start of its digest. Other clients' file names are nobody's business.
    std::string tool;  // One of a fixed few.
    std::string architecture;
    int64_t queued_ns = 0;
    int64_t started_ns = 0;  // 0 while it waits.
    int64_t ended_ns = 0;
    size_t lane = 0;
    Outcome outcome = Broken;
  };
  struct Tool {
    uint64_t outcomes[kOutcomes] = {};
    int64_t busy_ns = 0;
  };
  struct Lookups {
    int64_t start_ns = 0;
    uint64_t hits = 0;
    uint64_t misses = 0;
  };
  struct Record {
    Lookups lookups;
    std::deque<Lookups> minutes;  // The latest of those that had any.
    std::list<Action> open;
    std::deque<Action> recent;
    std::map<std::string, Tool> tools;
    int64_t waited_ns = 0;
  };

  // An action, from its wait for a slot to its end.
  class Entry {
   public:
    Entry(Activity& activity, std::string name, const Strings& arguments);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    // These two follow its slot, which it may give back and get again.
    void start();
    void stop();
    Outcome outcome = Broken;

   private:
    Activity& activity_;
    std::list<Action>::iterator action_;
  };

  Activity();
  void note_lookup(bool is_hit);
  Record record() const;

  // Of blobs, before compression.
  std::atomic<uint64_t> bytes_received = 0;
  std::atomic<uint64_t> bytes_sent = 0;

 private:
  mutable std::mutex mutex_;
  Record record_;
};

}  // namespace kiln
