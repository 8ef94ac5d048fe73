#include "backend/python/embedded.hpp"

#include <dlfcn.h>

#include <nlohmann/json.hpp>

#include "backend/python/interpreter.hpp"
#include "backend/runner.hpp"
#include "base/host.hpp"
#include "base/library.hpp"

namespace hone {
namespace {

/// Extension modules expect to find the interpreter's symbols in the program.
std::string loaded_globally(const std::string& file) {
  dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
  return file;
}

struct PythonApi {
  Library library{{loaded_globally(environment("HONE_LIBPYTHON"))}};

  template <class Function>
  Function* find(const char* name) const {
    return library.require<Function>(name, name);
  }

  // clang-format off
  wchar_t* (*decode)(const char*, std::size_t*) = find<wchar_t*(const char*, std::size_t*)>("Py_DecodeLocale");
  void (*set_program)(const wchar_t*) = find<void(const wchar_t*)>("Py_SetProgramName");
  void (*initialize)(int) = find<void(int)>("Py_InitializeEx");
  void* (*import)(const char*) = find<void*(const char*)>("PyImport_ImportModule");
  void* (*attribute)(void*, const char*) = find<void*(void*, const char*)>("PyObject_GetAttrString");
  void* (*call)(void*, ...) = find<void*(void*, ...)>("PyObject_CallFunctionObjArgs");
  void* (*make_bytes)(const char*, ssize_t) = find<void*(const char*, ssize_t)>("PyBytes_FromStringAndSize");
  int (*read_bytes)(void*, char**, ssize_t*) = find<int(void*, char**, ssize_t*)>("PyBytes_AsStringAndSize");
  void (*release)(void*) = find<void(void*)>("Py_DecRef");
  void (*fetch_error)(void**, void**, void**) = find<void(void**, void**, void**)>("PyErr_Fetch");
  void (*normalize_error)(void**, void**, void**) = find<void(void**, void**, void**)>("PyErr_NormalizeException");
  void (*print_error)() = find<void()>("PyErr_Print");
  // clang-format on
};

const PythonApi& python_api() {
  static const PythonApi api;
  return api;
}

void* explain_function = nullptr;

[[noreturn]] void throw_pending_exception() {
  const PythonApi& api = python_api();
  if (explain_function == nullptr) {
    api.print_error();
    throw MachineFault("Python cannot load hone's own modules");
  }
  void* type = nullptr;
  void* value = nullptr;
  void* traceback = nullptr;
  api.fetch_error(&type, &value, &traceback);
  api.normalize_error(&type, &value, &traceback);
  void* answer = api.call(explain_function, value, traceback, nullptr);
  char* text = nullptr;
  ssize_t size = 0;
  if (answer == nullptr || api.read_bytes(answer, &text, &size) != 0)
    throw KernelFailure(Verdict::crash, "it raised an exception that cannot be shown", true);
  const nlohmann::json fault = nlohmann::json::parse(text, text + size);
  throw KernelFailure(parse_verdict(fault.at("verdict").get<std::string>()).value(), fault.at("reason"), true);
}

}  // namespace

PythonObject::PythonObject(void* reference) {
  if (reference == nullptr) throw_pending_exception();
  reference_.reset(reference, python_api().release);
}

PythonObject PythonObject::start(const char* module) {
  const std::string path = unpack_python(fs::current_path()).string() + ":" + environment("PYTHONPATH");
  setenv("PYTHONPATH", path.c_str(), 1);
  // The system's compilers do not need what was preloaded for Python's packages.
  unsetenv("LD_PRELOAD");
  const PythonApi& api = python_api();
  // An embedded interpreter does not read PYTHONUTF8, and in the C locale it would take every file for ASCII.
  if (auto* utf8_mode = static_cast<int*>(dlsym(RTLD_DEFAULT, "Py_UTF8Mode"))) *utf8_mode = 1;
  api.set_program(api.decode(environment("HONE_PYTHON").c_str(), nullptr));
  api.initialize(0);
  const PythonObject session(api.import("hone_worker.session"));
  explain_function = api.attribute(session.reference_.get(), "explain");
  return PythonObject(api.import(module));
}

PythonObject PythonObject::of_bytes(std::string_view bytes) {
  return PythonObject(python_api().make_bytes(bytes.data(), std::ssize(bytes)));
}

PythonObject PythonObject::attribute(const char* name) const {
  return PythonObject(python_api().attribute(reference_.get(), name));
}

PythonObject PythonObject::operator()() const { return PythonObject(python_api().call(reference_.get(), nullptr)); }

PythonObject PythonObject::operator()(std::string_view argument) const {
  return PythonObject(python_api().call(reference_.get(), of_bytes(argument).reference_.get(), nullptr));
}

std::string PythonObject::bytes() const {
  char* text = nullptr;
  ssize_t size = 0;
  if (python_api().read_bytes(reference_.get(), &text, &size) != 0)
    throw KernelFailure(Verdict::violation, "it interfered with the worker's own Python code", true);
  return {text, static_cast<std::size_t>(size)};
}

}  // namespace hone
