#pragma once

#include <map>
#include <optional>

#include "daemon/model/event_sink.h"
#include "daemon/report/journal.h"

namespace kiln {

// Takes each event once, for the counters and the journal. For any number of threads.
class EventLog final : public EventSink {
 public:
  EventLog(pb::Counters saved, std::string journal_directory)
      : counters_(std::move(saved)), journal_(std::move(journal_directory)) {}

  void add(const pb::Event& event) override;
  void note_running(const std::string& key, pb::Event event) override;
  void note_ended(const std::string& key);

  Events running();
  Journal& journal() { return journal_; }
  pb::Counters counters();
  // Nothing if no counter has changed since the last call.
  std::optional<pb::Counters> take_unsaved();

 private:
  std::mutex mutex_;
  pb::Counters counters_;
  bool is_unsaved_ = false;
  std::map<std::string, pb::Event> running_;
  Journal journal_;
};

}  // namespace kiln
