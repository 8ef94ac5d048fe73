// The formats whose references are Python are read in Python, by a confined builder that answers with a draft as JSON.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "backend/compiler.hpp"
#include "base/error.hpp"
#include "init/data_set.hpp"
#include "init/draft.hpp"
#include "trial/json.hpp"
#include "worker/child.hpp"

namespace hone {
namespace {

constexpr double kLongestImport = 600;

using TensorFiles = std::map<std::string, fs::path>;

Json workloads_document(const fs::path& file) {
  if (file.empty()) return nullptr;
  const std::optional<std::string> text = try_read(file);
  if (!text) throw BadInput({file.string()}, "cannot read these workloads; check the path");
  return {{"name", file}, {"text", *text}};
}

std::string run_importer(const Json& request, const Access& access, const Location& where) {
  Child importer({.runtime = Runtime::python, .access = access});
  const BuildJob job{.language = Language::python, .source = to_text({{"import", request}}), .rehearsals = "[]"};
  const std::optional<Packet> packet = importer.ask(pack(job), kLongestImport);
  const std::optional<Binary> answer = packet ? unpack<Binary>(*packet) : std::nullopt;
  if (answer && answer->error.empty()) return answer->image;
  if (answer) throw BadInput(where, "it could not be imported: {}", printable(answer->error));
  if (importer.timed_out()) throw BadInput(where, "importing it took over {} s; give it smaller sizes", kLongestImport);
  const std::optional<Exit> exit = importer.own_exit();
  throw BadInput(where, "Python {} while running it; see that the file runs by itself",
                 exit ? to_string(*exit) : "lost its connection");
}

/// The problem's code could have written the answer, so it may name no file but the task's own and the tensors.
bool keeps_to_its_files(const Draft& draft, const TensorFiles& tensors) {
  static const Strings kTexts = {"task.toml",   "reference.py",       "generate.py",           "workloads.jsonl",
                                 "formula.txt", "allclose/task.toml", "allclose/reference.py", "allclose/generate.py"};
  const auto is_text = [](const auto& text) { return contains(kTexts, text.first.string()); };
  const auto is_tensor = [&](const auto& copy) {
    return copy.first.parent_path() == "inputs" && copy.first.extension() == ".safetensors" &&
           std::ranges::any_of(tensors, [&](const auto& tensor) { return tensor.second == copy.second; });
  };
  return !draft.name.starts_with('.') && draft.name.find('/') == std::string::npos &&
         std::ranges::all_of(draft.texts, is_text) && std::ranges::all_of(draft.copies, is_tensor);
}

Draft read_answer(const Json& answer) {
  if (answer.contains("missing")) throw MachineFault(printable(answer["missing"].get<std::string>()));
  if (answer.contains("error")) throw BadInput(printable(answer["error"].get<std::string>()));
  Draft draft{.name = answer.at("name"), .notes = answer.at("notes")};
  for (const auto& text : answer.at("texts").items()) draft.texts[text.key()] = text.value();
  for (const auto& copy : answer.at("copies").items()) draft.copies[copy.key()] = copy.value().get<std::string>();
  return draft;
}

}  // namespace

Draft draft_from_benchmark(const BenchmarkProblem& problem, Access access) {
  const Location where{problem.file.string()};
  const bool looks_around = problem.workloads.empty() && ending_of(problem.file) == ".json";
  const fs::path workloads = looks_around ? find_workloads(problem.file) : problem.workloads;
  const TensorFiles tensors = workloads.empty() ? TensorFiles() : find_tensor_files(workloads);
  for (const auto& tensor : tensors) access.readable.push_back(tensor.second);
  const Json request = {{"file", {{"name", problem.file}, {"text", read_text(problem.file)}}},
                        {"workloads", workloads_document(workloads)},
                        {"tensor_files", tensors},
                        {"fixed_shapes", problem.fixed_shapes}};
  const std::string answer = run_importer(request, access, where);
  try {
    if (Draft draft = read_answer(Json::parse(answer)); keeps_to_its_files(draft, tensors)) return draft;
  } catch (const Json::exception&) {
    // It is no draft at all.
  }
  throw BadInput(where, "its code meddled with the importer; do not trust this file");
}

}  // namespace hone
