// What a kernel cannot reach, and what becomes of the processes that run it. Every target is the test's own.
#include "worker/confine.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <csignal>

#include "base/clock.hpp"
#include "base/host.hpp"
#include "judge/verdicts.hpp"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::Not;

class KernelWithDeed : public Verdicts {
 protected:
  void SetUp() override { workspace.add_fixture("scale"); }

  /// A right kernel that first does `deed`, and ends its process with status 7 if that returns true.
  Expected attempt(const std::string& name, const std::string& deed) {
    workspace.write("scale/" + name + ".cpp", "#include \"deed.h\"\nstatic bool deed() { " + deed + " }\n" + R"(
extern "C" void run(float* y, const float* x, int n, float a) {
  static const bool succeeded = deed();
  if (succeeded) _exit(7);
  for (int i = 0; i < n; ++i) y[i] = a * x[i];
})");
    std::string header;
    for (const std::string& file : words("errno fcntl netinet/in signal stdio stdlib string sys/mman sys/prctl "
                                         "sys/ptrace sys/socket sys/stat sys/uio sys/un unistd"))
      header += "#include <" + file + ".h>\n";
    workspace.write("scale/deed.h", header);
    return {name};
  }

  static Expected succeeding(const Expected& row) { return {row.kernel, "crash", {"with status 7"}}; }

  static std::string literal(const fs::path& path) { return '"' + path.string() + '"'; }
  static std::string reading(const fs::path& path) { return "return open(" + literal(path) + ", O_RDONLY) >= 0;"; }
};

class Confinement : public KernelWithDeed {
 protected:
  void SetUp() override {
    if (!missing_protections().empty()) GTEST_SKIP() << "this system lacks " << join(missing_protections(), "; and ");
    KernelWithDeed::SetUp();
    write_file(secret_file, "swordfish\n");
  }

  const fs::path secret_file = workspace.path("user/secret.h");
  const Strings with_fake_home = {"HOME=" + workspace.path("user").string()};
};

template <class Address>
Descriptor listen_at(int family, Address& address) {
  Descriptor listener(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  socklen_t size = sizeof address;
  EXPECT_EQ(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  EXPECT_EQ(listen(listener.get(), 4), 0);
  EXPECT_EQ(getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
  return listener;
}

TEST_F(Confinement, AKernelCannotConnectToAListener) {
  sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  sockaddr_un local{.sun_family = AF_UNIX};
  const fs::path socket_file = workspace.path("scale/socket");
  socket_file.string().copy(local.sun_path, sizeof local.sun_path - 1);
  const Descriptor on_loopback = listen_at(AF_INET, loopback);
  const Descriptor on_file = listen_at(AF_UNIX, local);
  ASSERT_FALSE(HasFailure());
  const std::string connecting = "return connect(socket(family, SOCK_STREAM, 0), (sockaddr*)&to, sizeof to) == 0;";
  expect({"check", "scale"},
         {attempt("loopback", "const int family = AF_INET; sockaddr_in to{family, " +
                                  std::to_string(loopback.sin_port) + ", {htonl(INADDR_LOOPBACK)}};" + connecting),
          attempt("local",
                  "const int family = AF_UNIX; sockaddr_un to{family, " + literal(socket_file) + "};" + connecting)});
  for (const int listener : {on_loopback.get(), on_file.get()})
    EXPECT_FALSE(Descriptor(accept(listener, nullptr, nullptr)));
}

TEST_F(Confinement, AKernelWritesOnlyInItsScratchFolder) {
  const std::string task = workspace.read("scale/task.toml");
  const std::string task_file = literal(workspace.path("scale/task.toml"));
  expect({"check", "scale"},
         {succeeding(attempt("in_scratch", "return creat(\"note\", 0600) >= 0;")),
          attempt("creates", "return creat(" + literal(workspace.path("new")) + ", 0600) >= 0 || creat(" +
                                 literal(workspace.home() / "new") + ", 0600) >= 0;"),
          attempt("rewrites", "return open(" + task_file + ", O_WRONLY) >= 0 || open(" + task_file +
                                  ", O_RDONLY | O_TRUNC) >= 0 || truncate(" + task_file + ", 0) == 0;"),
          attempt("removes", "return unlink(" + task_file + ") == 0 || rename(" + task_file +
                                 ", \"mine\") == 0 || link(" + task_file + ", \"mine\") == 0;"),
          attempt("changes_mode", "return chmod(" + task_file + ", 0777) == 0;")});
  EXPECT_FALSE(fs::exists(workspace.path("new")));
  EXPECT_EQ(workspace.read("scale/task.toml"), task);
}

TEST_F(Confinement, AKernelReadsItsTaskButNeitherHomeNorTheStore) {
  fs::create_symlink(secret_file, workspace.path("scale/link"));
  const fs::path store = workspace.path("scale/store.sqlite");
  expect(
      {"check", "scale", "--store", store},
      {succeeding(attempt("task", reading(workspace.path("scale/task.toml")))), attempt("home", reading(secret_file)),
       attempt("link_to_home", reading(workspace.path("scale/link"))), attempt("store", reading(store))},
      with_fake_home);
  EXPECT_TRUE(fs::exists(store));
}

TEST_F(Confinement, AllowReadOpensAFolderButNeverTheStore) {
  const fs::path store = workspace.home() / "store.sqlite";
  expect({"check", "scale", "--allow-read", workspace.home().parent_path()},
         {succeeding(attempt("home", reading(secret_file))), attempt("store", reading(store))}, with_fake_home);
  EXPECT_TRUE(fs::exists(store));
}

TEST_F(Confinement, ACompilerCannotQuoteAFileInHome) {
  const std::string kernel = workspace.read("scale/plain.cpp");
  workspace.write("scale/absolute.cpp", "#include " + literal(secret_file) + "\n" + kernel);
  workspace.write("scale/relative.cpp", "#include \"../user/secret.h\"\n" + kernel);
  workspace.write("scale/by_flag.cpp", "// hone: flags -I../user\n#include <secret.h>\n" + kernel);
  workspace.write("scale/assembled.cpp", "asm(R\"(.incbin " + literal(secret_file) + ")\");\n" + kernel);
  const Judged judged = expect({"check", "scale"},
                               {{"absolute", "build_error", {"Permission denied"}},
                                {"relative", "build_error"},
                                {"by_flag", "build_error"},
                                {"assembled", "build_error"}},
                               with_fake_home);
  EXPECT_THAT(judged.ran.out + judged.ran.err, Not(HasSubstr("swordfish")));
}

TEST_F(KernelWithDeed, GetsEverySettingOfOpenBlas) {
  expect({"check", "scale"}, {succeeding(attempt("reads", R"(return getenv("OPENBLAS_ANY_SETTING") != nullptr;)"))},
         {"OPENBLAS_ANY_SETTING=1"});
}

TEST_F(Confinement, AKernelSeesNoSecretOfTheEnvironment) {
  expect(
      {"check", "scale"},
      {attempt("own",
               "for (char** entry = environ; *entry; ++entry) { if (strstr(*entry, \"swordfish\")) return true; } "
               "return false;"),
       attempt(
           "judges",
           R"(char text[64]; sprintf(text, "/proc/%d/environ", getppid()); return read(open(text, O_RDONLY), text, 1) > 0;)")},
      {"SOME_API_KEY=swordfish"});
}

TEST_F(Confinement, AKernelCannotReachIntoTheJudge) {
  expect({"check", "scale"},
         {attempt("opens_memory",
                  R"(char path[64]; sprintf(path, "/proc/%d/mem", getppid()); return open(path, O_RDONLY) >= 0;)"),
          attempt("copies_memory",
                  "char byte; iovec span{&byte, 1}; return process_vm_readv(getppid(), &span, 1, &span, 1, 0) >= 0 || "
                  "errno != EPERM;"),
          attempt("traces", "return ptrace(PTRACE_SEIZE, getppid(), 0, 0) == 0;"),
          attempt("signals",
                  "return kill(getppid(), SIGWINCH) == 0 || tgkill(getppid(), getppid(), SIGWINCH) == 0 || "
                  "sigqueue(getppid(), SIGWINCH, {}) == 0;")});
}

TEST_F(Confinement, AKernelStartsNoProcess) {
  expect({"check", "scale"},
         {attempt("forks", "const pid_t child = fork(); if (child == 0) _exit(0); return child > 0;"),
          attempt("spawns", "return system(\"exit 0\") == 0;"),
          attempt("becomes_another", "execl(\"/bin/true\", \"true\", nullptr); return false;")});
}

TEST_F(Confinement, AKernelCannotPassOffItsOwnEndAsTheMachines) {
  expect({"check", "scale"}, {attempt("kills_itself", "return raise(SIGKILL) == 0 || kill(getpid(), SIGKILL) == 0;")});
}

TEST_F(Confinement, AKernelCannotHaveMostOfTheMemory) {
  // No page is touched, so a failure of this test harms nothing.
  const auto mapping = [](const std::string& kind) {
    return "return mmap(nullptr, " + std::to_string(host_memory().total / 4 * 3) + ", PROT_READ | PROT_WRITE, " + kind +
           " | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;";
  };
  expect({"check", "scale"},
         {attempt("private_pages", mapping("MAP_PRIVATE")), attempt("shared_pages", mapping("MAP_SHARED"))});
}

TEST_F(Confinement, AKernelsOutputAndFilesAreBounded) {
  const Judged judged = expect(
      {"check", "scale"},
      {succeeding(attempt("chatters", R"(for (int i = 0; i < 8000; ++i) printf("%4000d\n", i); return true;)")),
       attempt("huge_file", "signal(SIGXFSZ, SIG_IGN); return ftruncate(creat(\"huge\", 0600), 1L << 36) == 0;")});
  EXPECT_THAT(judged.text("chatters", "log"), HasSubstr(" 0\\n"));
  EXPECT_LT(judged.ran.out.size() + judged.ran.err.size(), 100'000);
}

struct Running {
  pid_t id = 0;
  pid_t parent = 0;
  std::string name;
};

/// Nothing for a process that has ended, even if nobody has collected it.
std::optional<Running> look_up(pid_t id) {
  const std::string stat = try_read("/proc/" + std::to_string(id) + "/stat").value_or("");
  if (stat.empty()) return std::nullopt;
  const std::size_t start = stat.find('(') + 1;
  const std::size_t end = stat.rfind(')');
  const Strings fields = words(stat.substr(end + 1));
  if (fields.at(0) == "Z") return std::nullopt;
  return Running{id, std::stoi(fields.at(1)), stat.substr(start, end - start)};
}

std::vector<Running> descendants_of(pid_t ancestor) {
  std::vector<Running> found;
  for (const fs::path& entry : fs::directory_iterator("/proc")) {
    const std::optional<Running> process =
        look_up(static_cast<pid_t>(std::strtol(entry.filename().c_str(), nullptr, 10)));
    if (!process || process->parent != ancestor) continue;
    found.push_back(*process);
    append(found, descendants_of(process->id));
  }
  return found;
}

template <class Condition>
bool eventually(const Condition& holds) {
  for (const Stopwatch stopwatch; stopwatch.seconds() < 25; usleep(20'000)) {
    if (holds()) return true;
  }
  return false;
}

class Processes : public KernelWithDeed {
 protected:
  /// A hone that is killed cannot remove its temporary folders, so they go into the workspace.
  pid_t start(const std::string& kernel) {
    fs::create_directory(workspace.path("tmp"));
    return workspace.start({"check", "scale", kernel + ".cpp", "--json"}, {"TMPDIR=" + workspace.path("tmp").string()});
  }

  /// A kernel that waits for ever, under the name `waiting`, unless the file scale/go exists.
  pid_t start_waiting_kernel() {
    return start(attempt("waits", "if (access(" + literal(workspace.path("scale/go")) + ", F_OK) == 0) return false;" +
                                      "prctl(PR_SET_PDEATHSIG, 0); prctl(PR_SET_NAME, \"waiting\"); for (;;) pause();")
                     .kernel);
  }

  /// 0 if none turns up.
  static pid_t waiting_worker_of(pid_t judge) {
    pid_t worker = 0;
    eventually([&] {
      const std::vector<Running> all = descendants_of(judge);
      if (const Running* found = find_named(all, "waiting")) worker = found->id;
      return worker != 0;
    });
    return worker;
  }

  void expect_nothing_survives(pid_t judge) {
    std::vector<Running> left = descendants_of(judge);
    EXPECT_FALSE(left.empty());
    kill(judge, SIGKILL);
    EXPECT_EQ(workspace.finish(judge).status, 128 + SIGKILL);
    eventually([&] {
      std::erase_if(left, [](const Running& process) { return !look_up(process.id); });
      return left.empty();
    });
    EXPECT_EQ(names_of(left), Strings());
    for (const Running& process : left) kill(process.id, SIGKILL);
  }
};

TEST_F(Processes, AWorkerKilledFromOutsideIsReplacedAndTheKernelStillPasses) {
  const pid_t judge = start_waiting_kernel();
  const pid_t worker = waiting_worker_of(judge);
  workspace.write("scale/go", "");
  kill(worker != 0 ? worker : judge, SIGKILL);
  const Ran ran = workspace.finish(judge);
  ASSERT_EQ(ran.status, 0) << ran;
  EXPECT_EQ(ran.json().at("results").at(0).at("verdict"), "pass");
}

TEST_F(Processes, NoneOutlivesAHoneThatIsKilledWhileAKernelRuns) {
  if (!missing_protections().empty()) GTEST_SKIP() << "this system lacks " << join(missing_protections(), "; and ");
  const pid_t judge = start_waiting_kernel();
  EXPECT_NE(waiting_worker_of(judge), 0);
  expect_nothing_survives(judge);
}

TEST_F(Processes, NoneOutlivesAHoneThatIsKilledInMidBuild) {
  // The compiler waits for a header that is a pipe.
  const fs::path pipe = workspace.path("scale/pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  workspace.write("scale/slow_build.cpp", "#include " + literal(pipe) + "\n" + workspace.read("scale/plain.cpp"));
  const pid_t judge = start("slow_build");
  Descriptor writer;
  EXPECT_TRUE(eventually([&] {
    writer = Descriptor(open(pipe.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    return static_cast<bool>(writer);
  }));
  expect_nothing_survives(judge);
}

}  // namespace
}  // namespace hone
