#include <algorithm>

#include "base/embedded.hpp"
#include "cli/commands.hpp"
#include "report/table.hpp"
#include "task/catalog.hpp"

namespace hone {
namespace {

/// What a shell can offer as a flag's value.
struct Offer {
  Strings choices;
  bool files = false;
  bool folders = false;
};

Offer offer_for(const Flag& flag) {
  const std::string& kind = flag.form.empty() ? flag.name : flag.form;
  Offer offer{.folders = kind == "DIR"};
  if (kind == "TASK") offer.choices = shipped_task_names();
  if (kind.find('|') == std::string::npos) {
    offer.files = kind != "DIR" && kind != "RUN" &&
                  (flag.is_positional() || kind == "TASK" || kind.find("FILE") == 0 || kind == "PATH");
    return offer;
  }
  for (const std::string& choice : split(kind, '|')) {
    const std::string word = choice.substr(0, choice.find('['));
    offer.files = offer.files || word.starts_with("FILE");
    // A word in capitals stands for a value.
    if (!word.empty() && std::ranges::none_of(word, ::isupper)) add_once(offer.choices, word);
  }
  return offer;
}

/// For any of a command's arguments that are known by their place.
Offer offer_for_places(const Subcommand& command) {
  Offer all;
  for (const Flag& flag : command.flags) {
    if (!flag.is_positional()) continue;
    const Offer offer = offer_for(flag);
    append(all.choices, offer.choices);
    all.files = all.files || offer.files;
    all.folders = all.folders || offer.folders;
  }
  return all;
}

/// The two parts of a shell's script that the table of commands fills.
struct Script {
  Strings commands;
  Strings cases;
};

void add_for_bash(Script& script, const Subcommand& command) {
  const auto settings = [](const Offer& offer) {
    return fmt::format("choices='{}' paths={}", join(offer.choices, " "),
                       offer.files     ? "file"
                       : offer.folders ? "directory"
                                       : "''");
  };
  script.commands.push_back(command.name);
  Strings flags = {"--help"};
  for (const Flag& flag : command.flags) {
    if (flag.is_positional()) continue;
    flags.push_back(flag.name);
    if (!flag.form.empty())
      script.cases.push_back(fmt::format("      '{} {}') {} ;;", command.name, flag.name, settings(offer_for(flag))));
  }
  script.cases.push_back(fmt::format("      '{} '*) flags='{}' {} ;;", command.name, join(flags, " "),
                                     settings(offer_for_places(command))));
}

std::string zsh_action(const Offer& offer) {
  const std::string choices = '(' + join(offer.choices, " ") + ')';
  if (offer.files && !offer.choices.empty())
    return fmt::format("{{_alternative \"names:name:{}\" files:file:_files}}", choices);
  return offer.files ? "_files" : offer.folders ? "_files -/" : offer.choices.empty() ? " " : choices;
}

std::string zsh_text(const std::string& text) {
  std::string escaped;
  for (const char letter : text)
    escaped += (contains(std::string_view("\\[]:$`"), letter) ? "\\" : "") + std::string(1, letter);
  return escaped;
}

void add_for_zsh(Script& script, const Subcommand& command) {
  script.commands.push_back("      " + shell_word(command.name + ':' + command.help));
  Strings specifications = {"--help[Show the flags and examples]"};
  for (const Flag& flag : command.flags) {
    if (flag.is_positional()) continue;
    specifications.push_back(fmt::format("{}{}[{}]", flag.repeatable ? "*" : "", flag.name, zsh_text(flag.help)));
    if (!flag.form.empty()) specifications.back() += ':' + zsh_text(flag.form) + ':' + zsh_action(offer_for(flag));
  }
  if (std::ranges::any_of(command.flags, &Flag::is_positional))
    specifications.push_back("*:argument:" + zsh_action(offer_for_places(command)));
  std::ranges::transform(specifications, specifications.begin(), shell_word);
  script.cases.push_back(
      fmt::format("    {})\n      _arguments \\\n        {} ;;", command.name, join(specifications, " \\\n        ")));
}

void add_for_fish(Script& script, const Subcommand& command) {
  const auto values = [](const Offer& offer) {
    const std::string words =
        offer.folders && !offer.files ? "(__fish_complete_directories)" : join(offer.choices, " ");
    return (offer.files ? " -F" : " -f") + (words.empty() ? "" : " -a " + shell_word(words));
  };
  script.commands.push_back(
      fmt::format("complete -c hone -n '__hone_in \"\"' -a {} -d {}", command.name, shell_word(command.help)));
  const std::string start = fmt::format("complete -c hone -n '__hone_in {}'", command.name);
  script.cases.push_back('\n' + start + values(offer_for_places(command)));
  for (const Flag& flag : command.flags) {
    if (flag.is_positional()) continue;
    script.cases.push_back(fmt::format("{} {} {} -d {}{}", start, flag.name.starts_with("--") ? "-l" : "-s",
                                       flag.name.substr(flag.name.find_first_not_of('-')), shell_word(flag.help),
                                       flag.form.empty() ? "" : " -r" + values(offer_for(flag))));
  }
}

std::string completions_for(const std::string& shell) {
  static const std::map<std::string, void (*)(Script&, const Subcommand&)> kShells = {
      {"bash", add_for_bash}, {"zsh", add_for_zsh}, {"fish", add_for_fish}};
  if (!kShells.contains(shell))
    throw BadInput({}, "unknown shell '{}'{}", printable(shell), suggestion(shell, {"bash", "zsh", "fish"}));
  Options unused;
  Script script;
  for (const Subcommand& command : all_commands(unused)) {
    if (!command.hidden) kShells.at(shell)(script, command);
  }
  const std::string text =
      replace_all(shipped("src/cli/completions/hone." + shell), "@cases@", join(script.cases, "\n"));
  return replace_all(text, "@commands@", join(script.commands, shell == "bash" ? " " : "\n"));
}

}  // namespace

Subcommand completions_command(Options& /*options*/) {
  const auto shell = std::make_shared<std::string>();
  return {
      .name = "completions",
      .help = "Print the completions for a shell",
      .examples = {"source <(hone completions bash)", "hone completions fish > ~/.config/fish/completions/hone.fish"},
      .flags = {required(text_flag("SHELL", "bash|zsh|fish", "The shell", *shell))},
      .text = [shell] { return completions_for(*shell); }};
}

}  // namespace hone
