// `hone capture` builds this file, and has CUDA's driver load it into the user's program. It logs the time of every
// kernel, and the first few different launches of one with their arguments and memory. See capture/recorded_run.cpp.
#include <cupti.h>
#include <cxxabi.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr std::size_t kMostLaunches = 4;
/// Of a pool, only so much from each pointer on is kept.
constexpr std::size_t kMostBytes = std::size_t{1} << 30;

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Calls a function of the driver or of CUPTI, and tells whether it exists and succeeded.
template <class... Arguments>
bool call(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  static void* const cupti = dlopen(setting("HONE_CAPTURE_CUPTI").c_str(), RTLD_NOW);
  void* const library = std::strncmp(name, "cupti", 5) == 0 ? cupti : driver;
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

struct Launch {
  CUfunction function;
  std::array<unsigned, 7> sizes;
  CUstream stream;
  void** parameters;
};

/// What a word of a parameter points to, as it was before the launch.
struct Memory {
  std::size_t parameter;
  std::size_t place;
  CUdeviceptr address;
  std::string bytes;
};

struct Recorder {
  std::mutex mutex;
  std::ofstream log{setting("HONE_CAPTURE_FOLDER") + '/' + std::to_string(getpid()) + ".jsonl"};
  std::map<std::string, std::array<std::uint64_t, 2>> counts_and_times;
  std::set<std::string> seen;
};

/// It outlives every handler that runs as the program exits.
Recorder& recorder() {
  static auto* const one = new Recorder;
  return *one;
}

/// The launch that this thread is in the middle of.
thread_local std::string open_record;
thread_local std::vector<Memory> open_memory;

bool is_wanted(const char* symbol) {
  static const std::string wanted = setting("HONE_CAPTURE_KERNEL");
  if (wanted.empty() || symbol == nullptr) return false;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      std::strncmp(symbol, "_Z", 2) == 0 ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr) : nullptr, std::free);
  const std::string name = ' ' + std::string(plain ? plain.get() : symbol) + '(';
  for (const char before : {' ', ':'}) {
    for (const char after : {'(', '<'}) {
      if (name.find(before + wanted + after) != std::string::npos) return true;
    }
  }
  return false;
}

std::vector<std::string> parameters_of(const Launch& launch) {
  std::vector<std::string> found;
  std::size_t offset = 0;
  std::size_t size = 0;
  // The runtime may pass a kernel of a library in the place of a function.
  while (call("cuFuncGetParamInfo", launch.function, found.size(), &offset, &size) ||
         call("cuKernelGetParamInfo", launch.function, found.size(), &offset, &size))
    found.emplace_back(static_cast<const char*>(launch.parameters[found.size()]), size);
  return found;
}

std::string copy_of(CUdeviceptr address, std::size_t size) {
  std::string bytes(size, '\0');
  return call("cuMemcpyDtoH_v2", bytes.data(), address, size) ? bytes : "";
}

void begin_launch(const Launch& launch, const char* symbol) {
  CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
  call("cuStreamIsCapturing", launch.stream, &capturing);
  if (capturing != CU_STREAM_CAPTURE_STATUS_NONE || launch.parameters == nullptr) return;
  std::ostringstream record;
  record << R"({"symbol":")" << symbol << R"(","sizes":[)";
  for (const unsigned& size : launch.sizes) record << (&size != launch.sizes.data() ? "," : "") << size;
  record << R"(],"parameters":[)";
  std::vector<std::string> parameters = parameters_of(launch);
  std::vector<std::pair<Memory, std::size_t>> pointers;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    for (std::size_t place = 0; place + sizeof(CUdeviceptr) <= parameters[i].size(); place += sizeof(CUdeviceptr)) {
      CUdeviceptr address = 0;
      CUdeviceptr start = 0;
      std::size_t size = 0;
      std::memcpy(&address, &parameters[i][place], sizeof address);
      if (address == 0 || !call("cuMemGetAddressRange_v2", &start, &size, address)) continue;
      pointers.push_back({{i, place, address, {}}, std::min<std::size_t>(start + size - address, kMostBytes)});
      // Other buffers alone do not make another launch.
      std::memset(&parameters[i][place], 0, sizeof address);
    }
    record << (i > 0 ? ",[" : "[");
    for (const char& byte : parameters[i]) record << (&byte != parameters[i].data() ? "," : "") << (byte & 0xff);
    record << ']';
  }
  if (!recorder().seen.insert(record.str()).second || !call("cuCtxSynchronize")) return;
  open_record = record.str();
  for (auto& [memory, size] : pointers) open_memory.emplace_back(memory).bytes = copy_of(memory.address, size);
}

void end_launch() {
  static int files = 0;
  Recorder& all = recorder();
  call("cuCtxSynchronize");
  all.log << open_record << R"(],"memory":[)";
  for (const Memory& memory : open_memory) {
    const std::string file = std::to_string(getpid()) + '_' + std::to_string(files++);
    std::ofstream(setting("HONE_CAPTURE_FOLDER") + '/' + file, std::ios::binary) << memory.bytes;
    const std::string after = copy_of(memory.address, memory.bytes.size());
    const auto unchanged = std::mismatch(after.begin(), after.end(), memory.bytes.begin()).first - after.begin();
    all.log << (&memory != open_memory.data() ? "," : "") << R"({"parameter":)" << memory.parameter << R"(,"place":)"
            << memory.place << R"(,"address":)" << memory.address << R"(,"size":)" << memory.bytes.size()
            << R"(,"unchanged":)" << unchanged << R"(,"file":")" << file << R"("})";
  }
  all.log << "]}\n" << std::flush;
  open_record.clear();
  open_memory.clear();
}

Launch launch_in(CUpti_CallbackId id, const void* parameters) {
  if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel || id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz) {
    const auto& p = *static_cast<const cuLaunchKernel_params*>(parameters);
    return {p.f,
            {p.gridDimX, p.gridDimY, p.gridDimZ, p.blockDimX, p.blockDimY, p.blockDimZ, p.sharedMemBytes},
            p.hStream,
            p.kernelParams};
  }
  const auto& p = *static_cast<const cuLaunchKernelEx_params*>(parameters);
  const CUlaunchConfig& c = *p.config;
  return {p.f,
          {c.gridDimX, c.gridDimY, c.gridDimZ, c.blockDimX, c.blockDimY, c.blockDimZ, c.sharedMemBytes},
          c.hStream,
          p.kernelParams};
}

void on_launch(void* /*user*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id, const void* given) {
  const auto& data = *static_cast<const CUpti_CallbackData*>(given);
  const std::lock_guard lock(recorder().mutex);
  if (data.callbackSite == CUPTI_API_EXIT) {
    if (!open_record.empty()) end_launch();
  } else if (recorder().seen.size() < kMostLaunches && is_wanted(data.symbolName)) {
    begin_launch(launch_in(id, data.functionParams), data.symbolName);
  }
}

void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *size = std::size_t{1} << 20;
  *buffer = static_cast<std::uint8_t*>(std::malloc(*size));
  *most_records = 0;
}

std::mutex times_mutex;

void take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
                 std::size_t used) {
  const std::lock_guard lock(times_mutex);
  for (CUpti_Activity* record = nullptr; call("cuptiActivityGetNextRecord", buffer, used, &record);) {
    // Each release has a new version of the record, but all keep the name and the times at the same offsets.
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || kernel.name == nullptr || kernel.end < kernel.start)
      continue;
    auto& [count, time] = recorder().counts_and_times[kernel.name];
    ++count;
    time += kernel.end - kernel.start;
  }
  std::free(buffer);
}

void log_times() {
  call("cuptiActivityFlushAll", std::uint32_t{CUPTI_ACTIVITY_FLAG_FLUSH_FORCED});
  const std::lock_guard lock(times_mutex);
  for (const auto& [symbol, totals] : recorder().counts_and_times)
    recorder().log << R"({"symbol":")" << symbol << R"(","launches":)" << totals[0] << R"(,"time_ns":)" << totals[1]
                   << "}\n";
  recorder().log.flush();
}

}  // namespace

extern "C" int InitializeInjection() {
  CUpti_SubscriberHandle subscriber = nullptr;
  bool works = call("cuptiActivityRegisterCallbacks", lend_buffer, take_buffer) &&
               call("cuptiActivityEnable", CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) &&
               call("cuptiSubscribe", &subscriber, on_launch, static_cast<void*>(nullptr));
  for (const CUpti_CallbackId id :
       {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz})
    works = works && call("cuptiEnableCallback", std::uint32_t{1}, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  if (!works)
    recorder().log << R"({"failure":"CUPTI refuses to trace it; is another profiler attached?"})" << '\n' << std::flush;
  std::atexit(log_times);
  return 1;
}
