#include "client/deliver.h"

#include <list>

#include "client/output_capture.h"
#include "common/blob_file.h"

namespace kiln {

void deliver(const pb::Hit& hit) {
  const auto unpack = [&](const pb::OutputFile& output, const Sink& sink) {
    read_blob(hit.blob_directory(), Digest::from_raw(output.digest()), sink);
  };
  std::list<AtomicFile> staged;
  std::vector<const pb::OutputFile*> in_place;
  for (const pb::OutputFile& output : hit.outputs().files()) {
    const std::optional<Stamp> old = own_stamp_of(output.path());
    if (old && !old->is_regular()) {
      unpack(output, [](std::string_view) {});  // What goes into a pipe cannot be taken back.
      in_place.push_back(&output);
      continue;
    }
    AtomicFile& file = staged.emplace_back(output.path());
    unpack(output, [&](std::string_view bytes) { file.write(bytes); });
    if (old && output.keeps_mode()) file.set_mode(old->mode);
  }
  for (const pb::OutputFile* output : in_place) {
    const Handle file = open_for_rewriting(output->path());
    unpack(*output, [&](std::string_view bytes) {
      if (!write_all(file.get(), bytes)) throw_errno("cannot write " + output->path());
    });
  }
  for (AtomicFile& file : staged) file.commit();
  print(hit.outputs().text());
}

}  // namespace kiln
