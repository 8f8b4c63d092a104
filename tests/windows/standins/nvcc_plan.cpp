#include "nvcc_plan.h"

#include <windows.h>

#include <cstdio>

namespace standin {
namespace {

constexpr const char* kVersionMacros =
    "-D__CUDACC_VER_MAJOR__=13 -D__CUDACC_VER_MINOR__=0 -D__CUDACC_VER_BUILD__=88 "
    "-D__CUDA_API_VER_MAJOR__=13 "
    "-D__CUDA_API_VER_MINOR__=0 -D__NVCC_DIAG_PRAGMA_SUPPORT__=1 ";
constexpr const char* kArithmetic = "-ftz=0 -prec_div=1 -prec_sqrt=1 -fmad=1 ";

class Planner {
 public:
  Planner(const NvccOptions& options, const std::string& includes, const std::string& visual_studio)
      : options_(options), includes_(concat(options.include_options, includes, "  ")) {
    front_end_ = concat("--", options.standard, " --microsoft_version=1940 --msvc_target_version=1940 ",
                        "--compiler_bindir ", in_quotes(visual_studio),
                        R"( --sdk_dir "C:/Program Files (x86)/Windows Kits/10/" --display_error_number )",
                        "--orig_src_file_name ", in_quotes(with_slashes(options.source)),
                        " --orig_src_path_name ", in_quotes(absolute(options.source)), " --allow_managed ",
                        options.device_debug ? "--debug_mode " : "");
    for (const auto& [number, architecture] : options.architectures) {
      architecture_list_ +=
          concat(architecture_list_.empty() ? "-D__CUDA_ARCH_LIST__=" : ",", std::to_string(number * 10));
    }
  }

  Plan make() {
    const std::string fatbin = temporary_base();
    embedded_fatbin_ = temporary(fatbin, ".fatbin.c");
    module_id_ = temporary(temporary_base(), ".module_id");
    const std::string host_input = temporary(temporary_base(), ".cpp4.ii");

    // Dependencies come from all the preprocessed files, so with them every preprocessor runs first.
    std::map<int, std::string> bases, inputs;
    for (const auto& [number, architecture] : options_.architectures) {
      bases[number] = temporary_base() + infix(number);
      inputs[number] = temporary(temporary_base() + infix(number), ".cpp1.ii");
      if (options_.dependencies) preprocess(device_macros(number), inputs[number]);
    }
    preprocess(architecture_list_, host_input);
    if (options_.dependencies) filter_dependencies();

    const auto& [last, last_base] = *bases.rbegin();
    const std::string host_source = temporary(last_base, ".cudafe1.cpp");
    command(concat("cudafe++ ", front_end_, " --m64 --parse_templates --gen_c_file_name ",
                   in_quotes(host_source), " --stub_file_name ",
                   in_quotes(file_name(last_base) + ".cudafe1.stub.c"),
                   " --gen_module_id_file --module_id_file_name ", in_quotes(module_id_), ' ',
                   in_quotes(host_input), ' '));
    for (const auto& [number, architecture] : options_.architectures) {
      if (!options_.dependencies) preprocess(device_macros(number), inputs[number]);
      compile_for_device(number, architecture, inputs[number], bases[number]);
    }
    if (is_on("NVCC_STANDIN_ODD")) command("oddtool --inspect " + in_quotes(module_id_));
    bundle(fatbin + ".fatbin");
    compile_for_host(last, host_source);
    return plan_;
  }

 private:
  std::string temporary_base() {
    const std::string name = stem(options_.source);
    if (options_.keep) {
      return options_.keep_directory.empty() ? name
                                             : concat(with_slashes(options_.keep_directory), '/', name);
    }
    char prefix[48];
    std::snprintf(prefix, sizeof prefix, "tmpxft_%08lx_00000000-%d_", GetCurrentProcessId(), ++last_number_);
    return concat(with_slashes(temporary_directory()), prefix, name);
  }

  std::string temporary(const std::string& base, const std::string& suffix) {
    return plan_.temporaries.emplace_back(base + suffix);
  }

  std::string infix(int number) const {
    return options_.architectures.size() == 1 ? "" : ".compute_" + std::to_string(number);
  }

  std::string device_macros(int number) const {
    return concat("-D__CUDA_ARCH__=", std::to_string(number * 10), ' ', architecture_list_,
                  " -DCUDA_DOUBLE_MATH_FUNCTIONS");
  }

  // nvcc's own -Zi comes after the user's options, and so overrides a /Z7 among them.
  std::string host_options() const {
    return concat(options_.host_options, includes_, options_.host_debug ? "-Zi -FS " : "");
  }

  void command(const std::string& line) { plan_.steps.push_back({Step::Kind::kCommand, line, "", line}); }

  // Returns the word that stands for the options.
  std::string resource_file(const std::string& base, const std::string& options) {
    const std::string path = temporary(base, ".res");
    plan_.steps.push_back(
        {Step::Kind::kResourceFile, options, path, concat("resource file ", path, ": [", options, ']')});
    return '@' + in_quotes(path);
  }

  void preprocess(const std::string& macros, const std::string& output) {
    std::string options = concat(macros, " -nologo -E -TP  -D__CUDACC__ -D__NVCC__  ", host_options(),
                                 options_.macro_options, kVersionMacros, R"(-FI "cuda_runtime.h" -EHsc )",
                                 in_quotes(with_slashes(options_.source)), ' ');
    std::string shown = concat("cl.exe > ", in_quotes(output), ' ', options);
    if (is_on("NVCC_STANDIN_RES")) {
      options = resource_file(output, options);
      shown = concat("cl.exe ", options, " > ", in_quotes(output), ' ');
    }
    plan_.steps.push_back({Step::Kind::kCommand, "cl.exe " + options, output, shown});
    plan_.preprocessed.push_back(output);
  }

  void filter_dependencies() {
    const std::string& file = options_.dependency_file;
    plan_.steps.push_back({Step::Kind::kFilterDependencies, "", file, "-- Filter Dependencies -- > " + file});
  }

  void compile_for_device(int number, const Architecture& architecture, const std::string& input,
                          const std::string& base) {
    const std::string ptx = temporary(base, ".ptx");
    // The outer quotes are for cmd.exe, which strips a pair from a line that begins with one.
    command(concat(R"(""%CICC_PATH%\cicc" )", front_end_, " -arch compute_", std::to_string(number),
                   " -m64 --no-version-ident ", kArithmetic, "--include_file_name ",
                   in_quotes(file_name(embedded_fatbin_)), options_.device_debug ? " -g -O0" : "",
                   options_.line_info ? " -generate-line-info" : "", " -tused --module_id_file_name ",
                   in_quotes(module_id_), " --gen_c_file_name ", in_quotes(temporary(base, ".cudafe1.c")),
                   " --stub_file_name ", in_quotes(temporary(base, ".cudafe1.stub.c")),
                   " --gen_device_file_name ", in_quotes(temporary(base, ".cudafe1.gpu")), "  ",
                   in_quotes(input), " -o ", in_quotes(ptx), '"'));
    const auto add_image = [&](const char* kind, int version, const std::string& file) {
      images_ +=
          in_quotes(concat("--image3=kind=", kind, ",sm=", std::to_string(version), ",file=", file)) + ' ';
    };
    for (const int version : architecture.machine_code) {
      const std::string machine = "sm_" + std::to_string(version);
      const std::string cubin = temporary(temporary_base() + infix(number), concat('.', machine, ".cubin"));
      command(concat("ptxas -arch=", machine, " -m64 ", options_.ptxas_options,
                     options_.device_debug ? "-g --dont-merge-basicblocks --return-at-end " : "",
                     options_.line_info ? "--generate-line-info " : "", in_quotes(ptx), "  -o ",
                     in_quotes(cubin), ' '));
      add_image("elf", version, cubin);
    }
    if (architecture.embed_ptx) add_image("ptx", number, ptx);
  }

  void bundle(const std::string& fatbin) {
    command(concat("fatbinary ", options_.keep ? concat("--create=", in_quotes(fatbin), ' ') : "",
                   "-64 --cicc-cmdline=", in_quotes(kArithmetic), ' ', images_,
                   "--embedded-fatbin=", in_quotes(embedded_fatbin_), ' '));
    if (!options_.keep) plan_.steps.push_back({Step::Kind::kErase, "", fatbin, "erase " + fatbin});
  }

  void compile_for_host(int number, const std::string& source) {
    const std::string object = "-Fo" + in_quotes(with_slashes(options_.object));
    const std::string options =
        concat(device_macros(number), " -nologo -c -TP  ", host_options(), "-EHsc ", in_quotes(source), ' ');
    if (is_on("NVCC_STANDIN_RES")) {
      command(concat("cl.exe ", resource_file(temporary_base() + ".obj", options), ' ', object, ' '));
    } else {
      command(concat("cl.exe ", object, ' ', options));
    }
  }

  const NvccOptions& options_;
  const std::string includes_;
  std::string front_end_;  // The options that cudafe++ and cicc share.
  std::string architecture_list_, embedded_fatbin_, module_id_, images_;
  int last_number_ = 2;
  Plan plan_;
};

}  // namespace

Plan make_plan(const NvccOptions& options, const std::string& includes, const std::string& visual_studio) {
  return Planner(options, includes, visual_studio).make();
}

std::string with_slashes(const std::string& path) { return replaced(path, "\\", "/"); }

}  // namespace standin
