"""Prints what hone must know to embed this interpreter: a fact on each line, after a word that says its kind."""

import importlib.util
import os
import sys
import sysconfig

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("it is Python " + sys.version.split()[0])

print("program", sys.executable)
for prefix in sorted({sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}):
    print("prefix", prefix)

folders = [sysconfig.get_config_var("LIBDIR"), *(os.path.join(sys.base_prefix, name) for name in ("lib", "lib64"))]
library = "libpython" + sysconfig.get_config_var("LDVERSION") + ".so.1.0"
for folder in [folder for folder in folders if folder]:
    for path in (folder, os.path.join(folder, sysconfig.get_config_var("MULTIARCH") or "")):
        if os.path.exists(os.path.join(path, library)):
            print("library", os.path.join(path, library))

for path in sys.path:
    if os.path.isabs(path) and path != "/" and os.path.exists(path):
        print("path", path)
        # Installing or upgrading a package touches its folder.
        print("package", path, os.stat(path).st_mtime_ns)

# uv and many images install packages without their bytecode, and PyTorch then takes five times as long to import.
specs = {name: importlib.util.find_spec(name) for name in ("torch", "sympy", "mpmath", "numpy", "triton", "networkx")}
sources = {name: os.path.dirname(spec.origin) for name, spec in specs.items() if spec and spec.origin}
late_import = os.path.join(sources.get("torch", "/"), "_dynamo", "__init__.py")
sys.pycache_prefix = None
if os.path.exists(late_import) and not os.path.exists(importlib.util.cache_from_source(late_import)):
    standard = sysconfig.get_path("stdlib")
    modules = [os.path.join(standard, name) for name in os.listdir(standard) if not name.endswith("-packages")]
    for source in (*sources.values(), *modules):
        print("uncompiled", source)
