#include "daemon/compilers/tools.h"

#include <array>
#include <utility>

#include "common/text.h"
#include "daemon/compilers/parse.h"

namespace kiln {
namespace {

using enum ToolTraits::Role;

constexpr std::string_view kGnu = "Free Software Foundation";
constexpr std::string_view kNvidia = "NVIDIA";

constexpr std::pair<std::string_view, ToolTraits> kTools[] = {
    {"gcc", {GnuDriver, kGnu}},
    {"g++", {GnuDriver, kGnu}},
    {"cc", {GnuDriver, kGnu}},
    {"c++", {GnuDriver, kGnu}},
    {"cc1", {GccFrontEnd}},
    {"cc1plus", {GccFrontEnd}},
    {"cc1obj", {GccFrontEnd}},
    {"cc1objplus", {GccFrontEnd}},
    {"clang", {Clang, "-cc1as"}},
    {"clang++", {Clang, "-cc1as"}},
    {"as", {Binutils, kGnu}},
    {"objcopy", {Binutils, kGnu}},
    {"nvcc", {Nvcc, kNvidia}},
    {"cudafe++", {CudaTool}},
    {"cicc", {CudaTool, kNvidia}},
    {"fatbinary", {CudaTool, kNvidia}},
    {"nvlink", {CudaTool, kNvidia}},
    {"ptxas", {Ptxas, kNvidia}},
    {"__nvcc_device_query", {GpuQuery}},
    {"sh", {Shell}},
    {"dash", {Shell}},
    {"bash", {Shell}},
    {"env", {Utility}},
    {"basename", {Utility}},
    {"dirname", {Utility}},
    {"readlink", {Utility}},
    {"realpath", {Utility}},
    {"cat", {Utility}},
    {"cut", {Utility}},
    {"expr", {Utility}},
    {"grep", {Utility}},
    {"mktemp", {Utility}},
    {"rm", {Utility}},
    {"sed", {Utility}},
    {"tr", {Utility}},
};

constexpr std::array kLibraries = {
    "ld",         "libc",       "libm",    "libdl",      "libpthread", "librt",    "libutil",
    "libstdc++",  "libgcc_s",   "libc++",  "libc++abi",  "libunwind",  "libz",     "libzstd",
    "liblzma",    "libiconv",   "libgmp",  "libmpfr",    "libmpc",     "libisl",   "libbfd",
    "libopcodes", "libsframe",  "libctf",  "libjansson", "libLLVM",    "libclang", "libedit",
    "libtinfo",   "libncurses", "libxml2", "libicuuc",   "libicudata", "libz3",    "libffi",
    "libbsd",     "libmd",      "libnvvm", "libselinux", "libpcre2",   "libacl",   "libnss_files"};

}  // namespace

const ToolTraits* find_tool(std::string_view path) {
  const std::string name = program_name(path);
  for (const std::string_view spelling : {std::string_view(name), driver_name(name)}) {
    for (const auto& [known, traits] : kTools) {
      if (known == spelling) return &traits;
    }
  }
  return nullptr;
}

bool is_toolchain_library(std::string_view path) {
  const std::string_view name = base_name(path);
  return contains(kLibraries, name.substr(0, name.find_first_of(".-"))) && has_text(name, ".so");
}

}  // namespace kiln
