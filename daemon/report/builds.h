#pragma once

#include <vector>

#include "proto/journal.pb.h"

// Views of the journal's events, which are in the order of their ends.
namespace kiln {

using Events = std::vector<pb::Event>;

// A command, and not a step or a note.
bool is_command(const pb::Event& event);
bool is_miss(const pb::Event& event);
// hit, shared_hit, local, remote, bypass, failed, running and so on.
std::string outcome_name(const pb::Event& event);

// A build under `kiln run` has a name. No other says when it starts, so it begins after `kiln zero`, after
// two idle minutes, or at the longest pause before an output is made again.
Events last_build(Events events);
Events build_named(Events events, const std::string& name);

// Gives each command that ran as steps the time of only those steps that ran.
Events without_reused_work(Events events);

// A process that ran, or a hit. It points into the events.
struct Bar {
  const pb::Event* event = nullptr;
  const pb::Event* command = nullptr;  // The same, unless it is a step. Null while that has not ended.
  std::string place;                   // "local", "cache" or a worker's name.
  int lane = 0;                        // Within the place. Bars of one lane do not overlap.
};
// In the order of their starts.
std::vector<Bar> timeline(const Events& events);

// Misses, or bypasses, that have their first cause in common.
struct Cause {
  std::string kind;  // Of a Change, or the name of a bypass's Reason.
  std::string name;
  bool is_bypass = false;
  uint64_t work_us = 0;
  std::vector<const pb::Event*> commands;
};
// The costliest first.
std::vector<Cause> causes(const Events& events);
std::string_view remedy_for(std::string_view kind);

}  // namespace kiln
