#include "daemon/remote/packing.h"

#include "common/environment.h"
#include "common/work_layout.h"
#include "daemon/compilers/variables.h"
#include "daemon/inputs/path_kinds.h"
#include "daemon/pipeline/command_key.h"
#include "daemon/reapi/toolchain.h"
#include "daemon/remote/tree_builder.h"

namespace kiln {
namespace {

constexpr uint64_t kMaxInputBytes = uint64_t{4} << 30;

// No other variable leaves this machine: any could hold a secret.
void add_environment(const pb::Command& command, pb::WorkOrder& order) {
  Strings kept = {"TMPDIR=" + std::string(work::kTemporary)};
  for (const std::string& assignment : command.environment()) {
    const std::string_view name = std::string_view(assignment).substr(0, assignment.find('='));
    if (name == "PATH" || name == "PWD" || affects_compile(name) ||
        contains(presentation_variables(), name) || contains(command.extra_variables(), name)) {
      kept.push_back(assignment);
    }
  }
  std::ranges::sort(kept);
  order.mutable_environment()->Add(kept.begin(), kept.end());
}

class Packer {
 public:
  Packer(const pb::Dispatch& dispatch, FileHashes& hashes) : dispatch_(dispatch), hashes_(hashes) {}

  PackedAction pack(View& view) && {
    const pb::Command& command = dispatch_.command();
    std::vector<PathFacts::Target> files;
    for (PathFacts::Target& file : view.files()) {
      if (view.is_blank(file.path)) {
        tree_.add_file(file.path, packed_.blobs.emplace_back(upload_of("")).digest,
                       file.stamp.is_executable());
      } else {
        files.push_back(std::move(file));
      }
    }
    add_view(files);
    view.describe(order_);
    for (const std::string& input : command.step().inputs()) {
      add_file(std::string(work::kScratchFiles) + input.substr(kScratch.size()),
               path_for_daemon(command, input));
    }
    add_file(std::string(work::kLauncher), dispatch_.launcher());
    order_.set_program(dispatch_.program());
    order_.set_directory(command.directory());
    order_.set_terminal(command.terminal());
    *order_.mutable_scratch_outputs() = dispatch_.scratch_outputs();
    add_environment(command, order_);
    tree_.add_file(work::kOrder, add_message(order_), false);
    if (!dispatch_.farm().send_toolchain()) name_toolchain(files);

    re::Action action;
    *action.mutable_platform() = platform();
    *action.mutable_command_digest() = add_message(make_command(action.platform()));
    *action.mutable_input_root_digest() = tree_.finish(packed_.blobs);
    packed_.digest = add_message(action);
    return std::move(packed_);
  }

 private:
  re::Digest add_message(const google::protobuf::MessageLite& message) {
    return packed_.blobs.emplace_back(upload_of(message.SerializeAsString())).digest;
  }

  re::Digest add_file(const std::string& name, const std::string& path) {
    return add_file(name, {PathFacts::Kind::File, path, stamp_of(path).value_or(Stamp{})});
  }

  re::Digest add_file(const std::string& name, const PathFacts::Target& file) {
    if ((size_ += file.stamp.size) > kMaxInputBytes) throw std::runtime_error("its inputs are over 4 GiB");
    re::Digest digest = hashes_.of(file.path, file.stamp);
    tree_.add_file(name, digest, file.stamp.is_executable());
    if (is_toolchain_file(file.path) && !dispatch_.farm().send_toolchain()) {
      packed_.toolchain.push_back({file.path, digest});
    } else {
      packed_.blobs.push_back(
          {digest, [path = file.path](const Sink& sink) { read_chunks(open_for_reading(path), sink); }});
    }
    return digest;
  }

  // Two kinds of file need their mtime: a source that ptxas looks at, and one of several with equal
  // contents, which #pragma once takes for one file if the times agree too.
  void add_view(const std::vector<PathFacts::Target>& files) {
    std::map<std::string, std::vector<const PathFacts::Target*>> sources_by_hash;
    for (const PathFacts::Target& file : files) {
      const std::string hash = add_file(file.path, file).hash();
      const bool is_program =
          is_toolchain_file(file.path) || is_library(file.path) || file.path.starts_with("/etc/");
      if (!is_program) sources_by_hash[hash].push_back(&file);
    }
    for (const auto& [hash, equals] : sources_by_hash) {
      const bool are_twins = equals.size() > 1 && equals[0]->stamp.size != 0;
      if (!are_twins && dispatch_.command().step().tool() != "ptxas") continue;
      std::set<std::pair<uint64_t, uint64_t>> inodes;
      for (const PathFacts::Target* file : equals) {
        if (!inodes.emplace(file->stamp.device, file->stamp.inode).second && !file->stamp.is_executable())
          throw std::runtime_error(file->path + " is a hard link to another input");
        pb::WorkOrder::TimedFile& timed = *order_.add_timed_files();
        timed.set_path(file->path);
        timed.set_modified_ns(file->stamp.modified_ns);
      }
    }
  }

  std::string landmark_for(const std::string& path) const {
    const std::string_view name = base_name(path);
    if (name.starts_with("clang")) return path;
    if (name.starts_with("cc1")) return join_path(parent_of(path), "cc1");
    if (name.starts_with("lib")) return "";
    const pb::Command& command = dispatch_.command();
    for (const std::string& directory : Environment(command.environment()).search_path(command.directory())) {
      if (stamp_of(join_path(directory, "ptxas"))) return join_path(directory, "ptxas");
    }
    return "";
  }

  void name_toolchain(const std::vector<PathFacts::Target>& files) {
    for (const PathFacts::Target& file : files) {
      const std::string landmark = is_toolchain_file(file.path) ? landmark_for(file.path) : "";
      if (const std::optional<Stamp> stamp = stamp_of(landmark)) {
        packed_.toolchain_id = toolchain_id(hashes_.of(landmark, *stamp));
        return;
      }
    }
  }

  re::Platform platform() const {
    std::set<std::pair<std::string, std::string>> properties;
    for (const std::string& pair : dispatch_.farm().platform())
      properties.emplace(pair.substr(0, pair.find('=')), pair.substr(pair.find('=') + 1));
    if (properties.empty()) {
      const re::Platform own = own_platform();
      for (const auto& property : own.properties()) properties.emplace(property.name(), property.value());
      if (!packed_.toolchain_id.empty()) properties.emplace(kToolchainProperty, packed_.toolchain_id);
    }
    re::Platform platform;
    for (const auto& [name, value] : properties) {
      re::Platform::Property& property = *platform.add_properties();
      property.set_name(name);
      property.set_value(value);
    }
    return platform;
  }

  // Servers read either the older or the newer field for the outputs and for the platform.
  re::Command make_command(const re::Platform& platform) const {
    re::Command command;
    command.add_arguments('.' + std::string(work::kLauncher));
    command.mutable_arguments()->Add(dispatch_.arguments().begin(), dispatch_.arguments().end());
    re::Command::EnvironmentVariable& own_root = *command.add_environment_variables();
    own_root.set_name(std::string(kOwnRootVariable));
    own_root.set_value("1");
    for (int number = 0; number < work::kMaxOutputs; ++number)
      command.add_output_files(work::output_path(number).substr(1));
    command.add_output_files(std::string(work::kResult.substr(1)));
    *command.mutable_output_paths() = command.output_files();
    *command.mutable_platform() = platform;
    return command;
  }

  const pb::Dispatch& dispatch_;
  FileHashes& hashes_;
  PackedAction packed_;
  pb::WorkOrder order_;
  TreeBuilder tree_;
  uint64_t size_ = 0;
};

}  // namespace

PackedAction pack_action(const pb::Dispatch& dispatch, View& view, FileHashes& hashes) {
  return Packer(dispatch, hashes).pack(view);
}

}  // namespace kiln
