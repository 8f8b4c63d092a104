#pragma once

#include "daemon/inputs/facts/input_recorder.h"
#include "daemon/inputs/observers/trace_reader.h"
#include "daemon/inputs/review/trace_review.h"
#include "daemon/pipeline/output_ties.h"
#include "daemon/store/store.h"

namespace kiln {

// Makes an entry from a report, and puts its outputs into the store.
class ResultRecorder {
 public:
  ResultRecorder(Store& store, FileKnowledge& files, const TraceReaders& readers)
      : store_(store), inputs_(files), readers_(readers) {}

  // Lists the files that the run left in `stored`. The entry's place is yet to be sealed.
  Result<pb::Entry> make_entry(const pb::Report& report, const ParsedCommand& parsed, pb::Stored& stored);

 private:
  Result<std::vector<pb::Entry>> entries_of_steps(const pb::Report& report) const;
  Result<void> add_outputs(const pb::Report& report, const ParsedCommand& parsed,
                           const ClassifiedTrace& classified, pb::Entry& entry);
  Result<void> add_depfile(const pb::Report& report, const ParsedCommand& parsed, const std::string& path,
                           OutputTies& ties, pb::Place& place, pb::OutputFile& file);
  Digest store_file(const pb::Report& report, const std::string& path);

  Store& store_;
  InputRecorder inputs_;
  const TraceReaders& readers_;
};

// Where a stored file belongs for this command.
std::string path_for(const pb::OutputFile& file, const pb::Command& command, const Invocation& invocation);
// Gives stored outputs the paths and text that they have for this command.
void localise(pb::Outputs& outputs, const ParsedCommand& parsed);

}  // namespace kiln
