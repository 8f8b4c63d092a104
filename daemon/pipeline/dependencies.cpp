#include "daemon/pipeline/dependencies.h"

#include "common/base/path_map.h"
#include "daemon/pipeline/result_recorder.h"

namespace kiln {

pb::Dependencies dependencies_of(const pb::Entry& entry, const pb::Command& command,
                                 const Invocation& invocation) {
  const PathMap path_map(command.roots());
  pb::Dependencies dependencies;
  dependencies.set_source(absolute_path(command.directory(), invocation.source));
  for (const pb::Directory& directory : entry.inputs().directories()) {
    for (const std::string_view name : split(directory.files(), '\0')) {
      if (!name.empty()) dependencies.add_inputs(join_path(path_map.to_local(directory.path()), name));
    }
  }
  for (const pb::OutputFile& file : entry.outputs().files())
    dependencies.add_outputs(path_for(file, command, invocation));
  return dependencies;
}

}  // namespace kiln
