"""NVIDIA's run-time compiler, from its own wheel. It needs no card and no driver."""

import ctypes
from functools import cache
from importlib.metadata import files


@cache
def _library():
    paths = {file.name: str(file.locate()) for file in files("nvidia-cuda-nvrtc-cu12")}
    # NVRTC opens its built-ins by name, and finds them if they are already loaded.
    ctypes.CDLL(next(path for name, path in paths.items() if "builtins.so" in name))
    return ctypes.CDLL(paths["libnvrtc.so.12"])


def compile_source(source, options):
    """The PTX of a source, and the compiler's log. For a real architecture it is assembled too."""
    nvrtc, program = _library(), ctypes.c_void_p()
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"k", 0, None, None)

    def text(what):
        size = ctypes.c_size_t()
        assert not nvrtc[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        assert not nvrtc[f"nvrtcGet{what}"](program, buffer)
        return buffer.value.decode()

    flags = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    try:
        assert not nvrtc.nvrtcCompileProgram(program, len(flags), flags), text("ProgramLog")
        return text("PTX"), text("ProgramLog")
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
