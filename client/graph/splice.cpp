#include "client/graph/splice.h"

#include "common/base/text.h"
#include "common/formats/elf_object.h"
#include "common/formats/packed_code.h"
#include "common/os/files.h"

namespace kiln {
namespace {

void require(bool holds, const char* doubt) {
  if (!holds) throw std::runtime_error(doubt);
}

PackedCode packed_code_in(const std::string& path) {
  std::optional<PackedCode> code = read_packed_code(read_file(path, kMaxPackedCodeSize));
  if (!code) throw std::runtime_error("the packed device code has an unknown form");
  return std::move(*code);
}

bool begins_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

void write_spliced_object(const pb::Splice& splice, const std::string& directory) {
  const PackedCode real = packed_code_in(splice.packed());
  const std::optional<PackedCode> stand_in =
      splice.stand_in().empty() ? std::nullopt : std::optional(packed_code_in(splice.stand_in()));
  require(!stand_in || stand_in->frame == real.frame, "the packed device code is not framed as its stand-in");

  const std::string bytes = read_file(splice.object(), kMaxPackedCodeSize);
  const ElfObject object(bytes);
  std::vector<size_t> places;
  for (size_t section = 1; section < object.section_count(); ++section) {
    const std::string_view name = object.name_of(section);
    if (name == real.section) places.push_back(section);
    require(!begins_with_any(name, {".gnu.lto", ".llvm.lto", ".llvmbc"}),
            "the host object holds its own source");
    require(!stand_in || !begins_with_any(name, {".debug_", ".zdebug_", ".stab", ".ctf", ".BTF"}),
            "the host object describes the stand-in");
  }
  require(places.size() == 1 && (stand_in ? object.contents_of(places[0]) == stand_in->bytes
                                          : object.contents_of(places[0]).size() == real.bytes.size()),
          "the host object holds other device code too");

  const std::string path = absolute_path(directory, splice.output());
  const std::string spliced = object.with_contents(places[0], real.bytes);
  // As GNU as does, it replaces a file or a link that has contents, and writes into an empty one.
  if (!lstat_file(path) || stat_file(path).value_or(FileStat{}).size != 0) return replace_file(path, spliced);
  if (!write_all(open_for_rewriting(path).get(), spliced)) throw_errno("cannot write " + path);
}

}  // namespace kiln
