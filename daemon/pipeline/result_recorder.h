#pragma once

#include "daemon/inputs/facts/input_recorder.h"
#include "daemon/inputs/observers/trace_reader.h"
#include "daemon/inputs/review/trace_review.h"
#include "daemon/store/store.h"

namespace kiln {

// Makes an entry from a report, and puts its outputs into the store.
class ResultRecorder {
 public:
  ResultRecorder(Store& store, FileKnowledge& files, const TraceReaders& readers)
      : store_(store), inputs_(files), readers_(readers) {}

  // Lists the files that the run left in `stored`.
  Result<pb::Entry> make_entry(const pb::Report& report, const ParsedCommand& parsed, pb::Stored& stored);

 private:
  Result<std::vector<pb::Entry>> entries_of_steps(const pb::Report& report) const;
  // These two return whether an output holds the path of this checkout.
  Result<bool> add_outputs(const pb::Report& report, const ParsedCommand& parsed,
                           const ClassifiedTrace& classified, pb::Outputs& outputs);
  bool add_file(const pb::Report& report, const ParsedCommand& parsed, const ClassifiedTrace::Output& output,
                bool is_primary, pb::OutputFile& file);
  Digest store_file(const pb::Report& report, const std::string& path);

  Store& store_;
  InputRecorder inputs_;
  const TraceReaders& readers_;
};

// Gives stored outputs the paths and text that they have for this command.
void localise(pb::Outputs& outputs, const ParsedCommand& parsed);

}  // namespace kiln
