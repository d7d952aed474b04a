#include "compiler.hpp"

#include <warpfold/gpu/platform/scratch.hpp>

#include "disk_cache.hpp"
#include "toolkit.hpp"

namespace warpfold::detail::runtime {
namespace {

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

/// Templates make long logs, of which the start says what is wrong.
std::string shortened(const std::string& log) {
  constexpr size_t most = 4000;
  const std::string text = log.substr(0, log.find('\0'));
  return text.size() <= most ? text : text.substr(0, most) + "\n...";
}

/// Each template argument is mangled as `Li<digits>E`.
program_facts facts_in(const char* mangled) {
  int values[fact_count] = {};
  for (int& value : values) {
    mangled = strstr(mangled, "Li") + 2;
    value = std::stoi(mangled);
  }
  return detail::bit_cast<program_facts>(values);
}

}  // namespace

compilation::compilation(const char* call, const module_source& source) : call_(call), source_(source) {
  const type_source& types = source.types;
  const auto include = [&](const std::string& header) { text_ += "#include <" + header + ">\n"; };
  include("jit/device_types.hpp");
  include("jit/facts.hpp");
  for (const std::string& header : types.headers) include(header);
  if (!source.header.empty()) include(source.header);
  for (size_t i = 0; i < types.callers_sources.size(); ++i) include("operator" + std::to_string(i) + ".cu");
  text_ += "namespace warpfold::detail::runtime {\n" + types.definitions;
  text_ += source.kernel.empty() ? "}\n" : "constexpr auto kernel = " + source.kernel + ";\n}\n";

  const toolkit_library nvrtc(call, "nvrtc");
  const int architecture = nvrtc.nearest_architecture(source.gpu.architecture);
  as_ptx_ = source.gpu.as_ptx || architecture != source.gpu.architecture;
  // Facts alone need no machine code.
  const std::string target = (source.kernel.empty() ? "-arch=compute_" : "-arch=sm_") + std::to_string(architecture);
  // Without the last, NVRTC would raise the whole process's stack limit.
  options_ = {"-std=c++20",   target, "-default-device",           "--device-int128",
              "--fmad=false", "-w",   "--modify-stack-limit=false"};
  // The library has its own cache. Earlier versions of each tool have none, and refuse the option.
  if (nvrtc.version() >= 12090) options_.emplace_back("-no-cache");
  if (types.lto_irs.empty() || source.kernel.empty()) return;
  options_.insert(options_.end(), {"-dlto", "-rdc=true"});
  // Under LTO only the linker's flag stops contraction.
  link_options_ = {"-lto", target, "-fma=0"};
  if (toolkit_library(call, "nvJitLink").version() >= 12060) link_options_.emplace_back("-no-cache");
  if (as_ptx_) link_options_.emplace_back("-ptx");
}

std::string compilation::key() const {
  std::vector<std::string> parts = {header_digest, std::to_string(toolkit_library(call_, "nvrtc").version()),
                                    as_ptx_ ? "ptx" : "cubin", text_};
  if (!link_options_.empty()) parts.push_back(std::to_string(toolkit_library(call_, "nvJitLink").version()));
  parts.push_back(source_.kernel);
  for (const auto* list : {&options_, &link_options_, &source_.types.callers_sources, &source_.types.lto_irs})
    parts.push_back(joined(*list));
  return joined(parts);
}

compiled_code compilation::run() const {
  const toolkit_library nvrtc(call_, "nvrtc");
  std::vector<std::string> callers_names;
  callers_names.reserve(source_.types.callers_sources.size());
  for (size_t i = 0; i < source_.types.callers_sources.size(); ++i)
    callers_names.push_back("operator" + std::to_string(i) + ".cu");
  std::vector<const char*> names = pointers_to(callers_names);
  std::vector<const char*> texts = pointers_to(source_.types.callers_sources);
  names.insert(names.end(), header_names.begin(), header_names.end());
  texts.insert(texts.end(), header_texts.begin(), header_texts.end());

  void* program = nullptr;
  nvrtc("nvrtcCreateProgram", &program, text_.c_str(), "warpfold.cu", static_cast<int>(names.size()), texts.data(),
        names.data());
  const on_exit destroy([&] { nvrtc.attempt("nvrtcDestroyProgram", &program); });

  std::string report = "warpfold::detail::runtime::report<";
  for (int i = 0; i < fact_count; ++i)
    report += "warpfold::detail::runtime::fact(warpfold::detail::runtime::facts, " + std::to_string(i) +
              (i + 1 < fact_count ? "), " : ")>");
  nvrtc("nvrtcAddNameExpression", program, report.c_str());
  constexpr const char* kernel = "warpfold::detail::runtime::kernel";
  if (!source_.kernel.empty()) nvrtc("nvrtcAddNameExpression", program, kernel);

  const std::vector<const char*> options = pointers_to(options_);
  if (nvrtc.attempt("nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data()) != 0)
    throw compile_error(call_,
                        "the GPU code does not compile:\n" + shortened(nvrtc.fetch("nvrtcGetProgramLog", program)));

  const auto mangled = [&](const std::string& expression) {
    const char* name = "";
    nvrtc("nvrtcGetLoweredName", program, expression.c_str(), &name);
    return name;
  };
  compiled_code compiled;
  compiled.facts = facts_in(mangled(report));
  if (source_.kernel.empty()) return compiled;
  compiled.kernel = mangled(kernel);
  compiled.code = link_options_.empty() ? nvrtc.fetch(as_ptx_ ? "nvrtcGetPTX" : "nvrtcGetCUBIN", program)
                                        : link(nvrtc.fetch("nvrtcGetLTOIR", program), compiled.kernel);
  return compiled;
}

std::string compilation::link(const std::string& own_ir, const std::string& kernel) const {
  const toolkit_library linker(call_, "nvJitLink");
  const std::vector<const char*> options = pointers_to(link_options_);
  void* handle = nullptr;
  linker("nvJitLinkCreate", &handle, static_cast<uint32_t>(options.size()), options.data());
  const on_exit destroy([&] { linker.attempt("nvJitLinkDestroy", &handle); });
  // Each step is checked, because the last may succeed after an input was refused.
  const auto require = [&](bool holds) {
    if (holds) return;
    throw compile_error(
        call_,
        "the LTO-IR does not link; it must define the operator, and be for this GPU or an older one, from "
        "this nvJitLink's major version of CUDA and no later than it:\n" +
            shortened(linker.fetch("nvJitLinkGetErrorLog", handle)));
  };
  const auto add = [&](const std::string& ir, const char* name) {
    constexpr int lto_ir = 3;
    require(linker.attempt("nvJitLinkAddData", handle, lto_ir, ir.data(), ir.size(), name) == 0);
  };
  add(own_ir, "warpfold");
  for (const std::string& ir : source_.types.lto_irs) add(ir, "operator");
  require(linker.attempt("nvJitLinkComplete", handle) == 0);
  const std::string code = linker.fetch(as_ptx_ ? "nvJitLinkGetLinkedPtx" : "nvJitLinkGetLinkedCubin", handle);
  require(code.find(kernel) != std::string::npos);
  return code;
}

}  // namespace warpfold::detail::runtime
