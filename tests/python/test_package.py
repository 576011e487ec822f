"""What an install holds, and that programs outside the checkout can be built against it."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from installed import BUILD, ROOT, RUNTIMES, WARNINGS, Install, call, installed, needed  # noqa: F401
from PIL import Image
from tflite_models import Graph, Node, build, constant, given, ints, result

# ruff: noqa: F811

DEMO = ROOT / "demo"
READ_DIGIT = (DEMO / "digits.onnx", "-i", DEMO / "seven.png", "--labels", DEMO / "labels.txt")
SEVEN = (DEMO / "labels.txt").read_text().splitlines()[7]
C_EXAMPLE = ROOT / "examples/c/best_class.c"
BORROWED = r"^(flatbuffers|flexbuffers|protozero|fmt|hwy|nlohmann)::"


def symbols(file, *options):
    """The names that a file defines for others."""
    listing = call("nm", "--defined-only", "--extern-only", "--format=just-symbols", *options, file)
    return listing.stdout.splitlines()


@pytest.fixture
def seven(tmp_path):
    """The C example's arguments for the demo's digit."""
    Image.open(DEMO / "seven.png").save(tmp_path / "seven.pgm")
    return DEMO / "digits.onnx", tmp_path / "seven.pgm"


def test_only_the_public_api_is_exported(installed):
    headers = "".join(p.read_text() for p in installed.prefix.glob("include/dunnock/*.h*"))
    # Names that spell out the Operator variant are too long for the demangler's usual limit.
    flags = ["--dynamic", "--demangle", "--no-recurse-limit"]
    exported = symbols(installed.prefix / "lib/libdunnock.so", *flags)
    c_functions = re.findall(r"^DUNNOCK_API [^(]*\b(dunnock_\w+)\(", headers, re.M)
    assert {name for name in exported if name.startswith("dunnock_")} == set(c_functions)

    public = re.findall(r"(?:class|struct) DUNNOCK_API (\w+)", headers)
    public += re.findall(r"DUNNOCK_API [^({;]*?(\w+)(?:<<|==)?\(", headers)
    pattern = rf"([\w ]+ for )?(dunnock::(plugin::)?)?({'|'.join(public)})\b"
    assert [name for name in exported if not re.match(pattern, name)] == []
    assert "typeinfo for dunnock::Error" in exported


def test_the_library_is_small_and_needs_only_the_runtimes(installed, tmp_path):
    library = installed.prefix / "lib/libdunnock.so"
    call("strip", "-o", tmp_path / "stripped.so", library)
    assert (tmp_path / "stripped.so").stat().st_size < 8_000_000
    assert "libc" in needed(library)
    assert [name for name in needed(library) if not re.fullmatch(RUNTIMES, name)] == []


def test_the_command_runs_a_model_and_finds_its_plug_in(installed):
    command = installed.prefix / "bin/dunnock"
    assert SEVEN in call(command, "run", *READ_DIGIT, "--top", 1).stdout
    assert "opencl" in (listing := call(command, "backends").stdout)
    assert "plug-in" not in listing


def test_only_the_codec_module_needs_codecs(installed):
    (module,) = installed.prefix.glob("lib/dunnock/codecs-*.so")
    assert "libavcodec" in needed(module)
    (python,) = BUILD.glob("python/dunnock/_core*.so")
    for file in installed.prefix / "bin/dunnock", python:
        assert [n for n in needed(file) if not re.fullmatch(f"{RUNTIMES}|libzip|libfmt", n)] == []


def test_the_man_page_has_every_command_and_flag(installed):
    command = installed.prefix / "bin/dunnock"
    page = (installed.prefix / "share/man/man1/dunnock.1").read_text().replace("\\-", "-")
    sections = dict(re.findall(r"^\.SS dunnock (\S+)\n(.*?)(?=^\.S[SH])", page, re.M | re.S))
    listed = call(command, "--help").stdout.partition("Subcommands:")[2]
    assert list(sections) == re.findall(r"^  (\S+)", listed, re.M) and "run" in sections
    for name, section in sections.items():
        for flag in re.findall(r"^  (-\S+)", call(command, name, "--help").stdout, re.M):
            assert f".TP\n\\fB{flag}" in section


def test_c_with_pkg_config(installed, tmp_path, seven):
    project = shutil.copytree(C_EXAMPLE.parent, tmp_path / "c")
    env = {"PKG_CONFIG_PATH": installed.prefix / "lib/pkgconfig", "CFLAGS": " ".join(WARNINGS)}
    call("make", "--always-make", cwd=project, env=env)
    assert call(project / "best_class", *seven).stdout.startswith("class 7, ")
    assert "absent" in call(project / "best_class", "absent", seven[1], status=1).stderr


def test_c_with_cmake_and_no_cpp_compiler(installed, tmp_path, seven):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(plain LANGUAGES C)
        find_package(dunnock 999 QUIET)
        if(dunnock_FOUND)
          message(FATAL_ERROR "any version passes")
        endif()
        find_package(dunnock 0.1 REQUIRED)
        add_executable(best_class "{C_EXAMPLE}")
        target_link_libraries(best_class PRIVATE dunnock::dunnock)
    """)
    assert call(installed.build(tmp_path) / "best_class", *seven).stdout.startswith("class 7, ")


def test_static_linking_beside_other_releases_of_the_dependencies(installed, tmp_path, seven):
    """The program has its own functions under all their names, and each of them traps."""
    archive = BUILD / "lib/libdunnock.a"
    names = zip(symbols(archive, "--no-sort"), symbols(archive, "--no-sort", "--demangle"))
    borrowed = {mangled for mangled, plain in names if re.search(BORROWED, plain)}
    assert any("flatbuffers" in name for name in borrowed)
    traps = (
        f'void f{i}(void) __asm__("{name}"); void f{i}(void) {{ __builtin_trap(); }}\n'
        for i, name in enumerate(borrowed)
    )
    (tmp_path / "traps.c").write_text("".join(traps))
    program = tmp_path / "best_class"
    flags = installed.pkg_config("--cflags", "--libs", "--static")
    call("cc", "-static", C_EXAMPLE, tmp_path / "traps.c", "-o", program, *flags)

    assert call(program, *seven).stdout.startswith("class 7, ")
    flat, scores = result(), result()
    nodes = (
        Node("RESHAPE", [given(np.zeros((1, 2, 2, 1), np.float32)), ints([4])], [flat]),
        Node("ADD", [flat, constant(np.float32([0, 0, 999, 0]))], [scores]),
    )
    (tmp_path / "model.tflite").write_bytes(build(Graph(*nodes)))
    arguments = tmp_path / "model.tflite", seven[1]
    assert "a picture's levels" in call(program, *arguments, status=1).stderr
    assert call(program, *arguments, "0..1").stdout.startswith("class 2, ")
    assert "absent" in call(program, "absent", seven[1], status=1).stderr


def test_as_a_part_of_another_project(tmp_path):
    """Only the parent's own source is compiled, since the engine would take minutes."""
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(parent LANGUAGES CXX)
        include(FetchContent)
        FetchContent_Declare(dunnock SOURCE_DIR "{ROOT}")
        FetchContent_MakeAvailable(dunnock)
        add_executable(own own.cpp)
        target_link_libraries(own PRIVATE dunnock::dunnock)
    """)
    (tmp_path / "own.cpp").write_text("#include <dunnock/shape.hpp>\nint main() {}\n")
    commands = configure(tmp_path, tmp_path / "build")
    own = commands.pop(tmp_path / "own.cpp")
    call("sh", "-c", f"{own} -fsyntax-only", cwd=tmp_path / "build")
    assert " -O" not in own and "-Wall" not in own
    assert all(" -O2" in command for command in commands.values())
    assert ROOT / "src/core/tensor.cpp" in commands and ROOT / "cli/main.cpp" not in commands


def test_a_build_without_a_preset_is_optimised(tmp_path):
    assert " -O2" in configure(ROOT, tmp_path)[ROOT / "src/core/tensor.cpp"]


def configure(source, folder):
    """The command for each source file."""
    options = ("-G", "Ninja", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DDUNNOCK_UNITY=OFF")
    call("cmake", "-S", source, "-B", folder, *options, env={"CXXFLAGS": ""})
    entries = json.loads((folder / "compile_commands.json").read_text())
    return {Path(entry["file"]): entry["command"] for entry in entries}


@pytest.mark.full
def test_a_deb_of_this_system_s_libraries(tmp_path, seven):
    call("cpack", "-B", tmp_path, cwd=BUILD)
    (deb,) = tmp_path.glob("*.deb")
    call("dpkg-deb", "--raw-extract", deb, tmp_path / "root")
    control = (tmp_path / "root/DEBIAN/control").read_text()
    fields = dict(re.findall(r"^([\w-]+): (.*)", control, re.M))
    unpacked = Install(tmp_path / "root/usr", tmp_path)
    assert fields["Package"] == "dunnock"
    assert all(name in fields["Depends"] for name in ("libc6 (>=", "libstdc++6 (>=", "libzip"))
    assert "libavcodec" in fields["Depends"]
    assert "opencl" not in fields["Depends"] and "opencl" in fields["Suggests"]
    assert "ldconfig" in (tmp_path / "root/DEBIAN/triggers").read_text()
    assert (unpacked.prefix / "share/doc/dunnock/LICENSE").is_file()

    assert SEVEN in call(unpacked.prefix / "bin/dunnock", "run", *READ_DIGIT, "--top", 1).stdout
    call("cc", C_EXAMPLE, "-o", tmp_path / "program", *unpacked.pkg_config("--cflags", "--libs"))
    env = {"LD_LIBRARY_PATH": unpacked.prefix / "lib"}
    assert call(tmp_path / "program", *seven, env=env).stdout.startswith("class 7, ")
