#include "daemon/compilers/variables.h"

#include "common/text.h"

namespace kiln {
namespace {

// From the compilers' manuals, and from logging their calls to getenv.
constexpr std::string_view kNames[] = {
    // gcc, clang and as
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "OBJC_INCLUDE_PATH",
    "OBJCPLUS_INCLUDE_PATH",
    "COMPILER_PATH",
    "LIBRARY_PATH",
    "LPATH",
    "DEPENDENCIES_OUTPUT",
    "SUNPRO_DEPENDENCIES",
    "SOURCE_DATE_EPOCH",
    "BINUTILS_ROOT",
    "G++_ROOT",
    "DEB_BUILD_OPTIONS",
    "GNUTARGET",
    "AS_SECURE_LOG_FILE",
    "SDKROOT",
    "FORCE_CLANG_DIAGNOSTICS_CRASH",
    "ROCM_PATH",
    "HIP_PATH",
    "CUDA_PATH",
    "RC_DEBUG_OPTIONS",
    "POSIXLY_CORRECT",
    "COLLECT_GCC_OPTIONS",
    "COLLECT_AS_OPTIONS",
    // cl and clang-cl
    "VSLANG",
    "VCTOOLSINSTALLDIR",
    "CL",
    "_CL_",
    "INCLUDE",
    "EXTERNAL_INCLUDE",
    "VCToolsInstallDir",
    "VCINSTALLDIR",
    // nvcc and the variables of nvcc.profile
    "CICC_PATH",
    "CUDAFE_FLAGS",
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "LIBRARIES",
    "LLVMC_FLAGS",
    "LLVMDIS_FLAGS",
    "NVASM_FLAGS",
    "NVDISASM_FLAGS",
    "NVLINK_FLAGS",
    "OCG_FLAGS",
    "PTXAS_FLAGS",
    "OPENCC_FLAGS",
    "TOP",
    "_HERE_",
    "_THERE_",
    "_SPACE_",
    "_TARGET_DIR_",
    "_TARGET_SIZE_",
    "compiler-bindir",
    "USR_INCLUDE",
    "DUMP_KNOBS_TO_FILE",
    // the C library and the shell
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_CTYPE",
    "LC_MESSAGES",
    "LC_NUMERIC",
    "LC_COLLATE",
    "LOCPATH",
    "NLSPATH",
    "GCONV_PATH",
    "OUTPUT_CHARSET",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "LD_AUDIT",
    "LD_DEBUG",
    "BASH_ENV",
};

constexpr std::string_view kPrefixes[] = {
    "GCC_",  "CCC_", "CC_LOG_",  "CC_PRINT_", "CLANG_", "LLVM_OVERRIDE_",
    "NVCC_", "NVVM", "LIBNVVM_", "NV_NVVM_",  "EDG_",   "NIX_",
};

constexpr std::string_view kPresentation[] = {
    "TERM",       "COLORTERM", "COLUMNS",  "GCC_COLORS", "GCC_URLS",      "TERM_URLS",
    "EDG_COLORS", "NOCOLOR",   "NO_COLOR", "TERMINFO",   "TERMINFO_DIRS",
};

}  // namespace

bool affects_compile(std::string_view name) {
  if (contains(kPresentation, name)) return false;
  return contains(kNames, name) ||
         std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

std::span<const std::string_view> presentation_variables() { return kPresentation; }

}  // namespace kiln
