#pragma once

#include "daemon/inputs/input_recorder.h"
#include "daemon/store/store.h"

namespace kiln {

// Makes an entry from a report, and puts its outputs into the store.
class EntryWriter {
 public:
  EntryWriter(Store& store, FileKnowledge& files) : store_(store), recorder_(files) {}

  Result<pb::Entry> write(const pb::Report& report, const Invocation& invocation, const Footprint& footprint);

 private:
  Result<std::vector<pb::Entry>> entries_of_steps(const pb::Report& report) const;
  // Returns whether the file holds the path of this checkout.
  bool add_file(const pb::Command& command, const Footprint::Output& output, bool is_primary,
                pb::OutputFile& file);

  Store& store_;
  InputRecorder recorder_;
};

// Gives stored outputs the paths and text that they have for this command.
void localise(pb::Outputs& outputs, const pb::Command& command);

}  // namespace kiln
