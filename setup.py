"""Compiles the modules that are written in Cython's pure-Python mode."""

import os
import re
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

# STREAMNB_CHECKED=1 builds with bounds checks and sanitizers: see `make test-checked`.
CHECKED = os.environ.get("STREAMNB_CHECKED") == "1"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
# Fused multiply-adds would make results differ from one processor to the next.
FLAGS = ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
FOLDERS = {"streamnb": "streamnb", "streamnb.consumers": "consumers"}

extensions = [
    Extension(
        ".".join([package, *path.relative_to(folder).with_suffix("").parts]),
        [str(path)],
        extra_compile_args=FLAGS + (["-O1", *SANITIZERS] if CHECKED else ["-O3", "-g0"]),
        extra_link_args=SANITIZERS if CHECKED else [],
    )
    for package, folder in FOLDERS.items()
    for path in sorted(Path(folder).rglob("*.py"))
    if re.search("^(import|from) cython", path.read_text(encoding="utf-8"), re.MULTILINE)
]

setup(
    packages=[
        *find_packages(include=["streamnb*"]),
        *(f"streamnb.{name}" for name in find_packages(include=["consumers*"])),
    ],
    package_dir=FOLDERS,
    package_data={"": ["py.typed", "*.html", "*.css", "*.js", "*.json"]},
    options={"build_ext": {"parallel": os.cpu_count()}},
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "nonecheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "binding": False,
        },
    ),
)
