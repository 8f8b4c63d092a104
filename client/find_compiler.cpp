#include "client/find_compiler.h"

#include <array>
#include <filesystem>

#include "common/files.h"

namespace kiln {
namespace {

enum class Candidate { Unusable, Ourselves, OtherLauncher, Compiler };

Candidate classify(const std::string& path) {
  std::optional<Stamp> stamp = own_stamp_of(path);
  const bool is_link = stamp && stamp->is_link();
  if (is_link) stamp = stamp_of(path);
  if (!stamp || !stamp->is_regular() || !stamp->is_executable()) return Candidate::Unusable;
  static const Stamp ourselves = stamp_of(own_executable()).value_or(Stamp{});
  if (stamp->device == ourselves.device && stamp->inode == ourselves.inode) return Candidate::Ourselves;
  if (!is_link) return Candidate::Compiler;
  // Another cache's link would look the name up again, and could find ours.
  std::error_code ignored;
  const std::string target = std::filesystem::canonical(path, ignored).filename();
  const bool masquerades =
      target != base_name(path) && contains(std::array{"kiln", "ccache", "sccache"}, target);
  return masquerades ? Candidate::OtherLauncher : Candidate::Compiler;
}

}  // namespace

std::optional<CommandLine> find_compiler(Strings arguments, const Environment& environment,
                                         const std::string& directory) {
  const std::string name(base_name(arguments[0]));
  bool passed_launcher = name != arguments[0];
  if (passed_launcher) {
    const Candidate given = classify(arguments[0]);
    if (given == Candidate::Unusable || given == Candidate::Compiler) {
      return CommandLine{join_path(directory, arguments[0]), std::move(arguments)};
    }
  }
  // A copy of kiln looks like a compiler to another copy. Each searches only past its own place on
  // PATH, so a chain of them ends.
  Strings directories = environment.search_path(directory);
  if (base_name(own_executable()) == name) {
    const auto own = std::find_if(directories.rbegin(), directories.rend(), [&](const std::string& entry) {
      return classify(join_path(entry, name)) == Candidate::Ourselves;
    });
    if (own != directories.rend()) directories.erase(directories.begin(), own.base() - 1);
  }
  for (const std::string& entry : directories) {
    const std::string path = join_path(entry, name);
    const Candidate candidate = classify(path);
    if (candidate == Candidate::Compiler) {
      // gcc finds its own files by looking its bare name up on PATH, where it would find the link.
      if (passed_launcher) arguments[0] = path;
      return CommandLine{path, std::move(arguments)};
    }
    passed_launcher |= candidate != Candidate::Unusable;
  }
  return std::nullopt;
}

}  // namespace kiln
