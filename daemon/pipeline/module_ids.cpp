#include "daemon/pipeline/module_ids.h"

#include "common/files.h"
#include "daemon/compilers/module_id.h"
#include "daemon/pipeline/command_key.h"

namespace kiln {
namespace {

constexpr size_t kMaxPreprocessedSize = size_t{2} << 30;

// A step whose id no later one reads writes PTX or a cubin, which only relocatable code can be linked from.
bool may_be_exported(const pb::Command& command) {
  const pb::Step& step = command.step();
  const bool has_host_code = !step.module_id().is_relocatable() &&
                             contains(step.outputs(), step.module_id().path()) && !step.inputs().empty();
  return may_export_module_id(
      step.module_id(),
      has_host_code ? read_file(path_for_daemon(command, *step.inputs().rbegin()), kMaxPreprocessedSize)
                    : "");
}

}  // namespace

Strings seed_for_step(const pb::Command& command, const Digest& key) {
  if (!command.step().module_id().takes_seed()) return {};
  return seed_arguments(command.step().module_id(), may_be_exported(command), key, Roots(command.roots()));
}

bool has_unique_module_id(const pb::Report& report) {
  const pb::Command& command = report.command();
  const pb::Step& step = command.step();
  if (!step.has_module_id()) return false;
  if (contains(step.outputs(), step.module_id().path())) {
    const std::string id = read_file(path_for_daemon(command, step.module_id().path()), 1 << 20);
    const auto& seed = report.miss().extra_arguments();
    if (!is_seeded(id, {seed.begin(), seed.end()}) && !holds_process_id(id)) return false;
  }
  return may_be_exported(command);
}

bool may_collide(const pb::Command& command, std::string_view module_id) {
  return holds_process_id(module_id) && may_be_exported(command);
}

}  // namespace kiln
