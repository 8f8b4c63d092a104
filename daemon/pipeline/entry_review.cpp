#include "daemon/pipeline/entry_review.h"

#include "common/base/digest.h"
#include "daemon/compilers/driver/side_outputs.h"
#include "daemon/pipeline/result_recorder.h"

namespace kiln {
namespace {

bool is_whole(const pb::Directory& directory) {
  const size_t count = directory.flags().size();
  const auto is_timed = [](char flags) { return (flags & pb::TIMED) != 0; };
  return is_absolute(directory.path()) && directory.digests().size() == count * sizeof(Digest) &&
         static_cast<size_t>(std::ranges::count(directory.files(), '\0')) == count &&
         std::ranges::count_if(directory.flags(), is_timed) == directory.times_size();
}

}  // namespace

bool is_safe_entry(const pb::Entry& entry, const pb::Command& command, const Invocation& invocation) {
  const auto is_expected = [&](const pb::OutputFile& file) {
    if (file.digest().size() != sizeof(Digest)) return false;
    return file.has_step_output()
               ? file.step_output() < static_cast<uint32_t>(command.step().outputs_size())
               : may_write(invocation, command.directory(), path_for(file, command, invocation));
  };
  return !entry.outputs().files().empty() && std::ranges::all_of(entry.outputs().files(), is_expected) &&
         std::ranges::all_of(entry.inputs().directories(), is_whole);
}

}  // namespace kiln
