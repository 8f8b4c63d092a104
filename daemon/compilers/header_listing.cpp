#include "daemon/compilers/header_listing.h"

#include "common/cl/command.h"

namespace kiln {

// Not /showIncludes, which is translated, loses letters to the console's code page, and would mix with the
// user's own.
pb::Listing header_listing(const std::string& program, const Invocation& invocation,
                           const std::string& directory) {
  pb::Listing listing;
  const auto ask = [&](pb::Listing::Format format, const Strings& arguments) {
    // Debug information records the arguments, so the name is no temporary one.
    const bool is_ours = invocation.named.header_list.empty();
    const std::string path = is_ours ? invocation.output + ".kiln-headers" : invocation.named.header_list;
    listing.set_format(format);
    listing.set_path(absolute_path(directory, path));
    if (!is_ours) return;
    listing.mutable_arguments()->Add(arguments.begin(), arguments.end());
    listing.add_arguments(path);
  };
  const std::optional<ClDialect> dialect = cl_dialect_of(program);
  if (dialect == ClDialect::Microsoft) {
    ask(pb::Listing::SOURCE_DEPENDENCIES, {"/sourceDependencies"});
  } else if (dialect == ClDialect::Clang) {
    ask(pb::Listing::HEADER_LIST,
        {"-Xclang", "-sys-header-deps", "-Xclang", "-header-include-file", "-Xclang"});
  } else if (invocation.kind == Invocation::Kind::Nvcc && extension_of(invocation.source) != ".ptx") {
    ask(pb::Listing::DEPFILE, {"-MD", "-MF"});
  }
  return listing;
}

}  // namespace kiln
