"""A line through points, from Python's ctypes: arrays go in and come out through DLPack's layout.

python3 capi/examples/fit.py target/release/libastragal.so
"""

import ctypes as c
import json
import sys


class Tensor(c.Structure):
    """AstragalTensor."""

    _fields_ = (
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("type_code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class ManagedTensor(c.Structure):
    """AstragalManagedTensor."""

    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("manager_ctx", c.c_void_p),
        ("deleter", c.CFUNCTYPE(None, c.c_void_p)),
        ("flags", c.c_uint64),
        ("dl_tensor", Tensor),
    )


library = c.CDLL(sys.argv[1])
library.astragal_last_error.restype = library.astragal_outcome_json.restype = c.c_char_p


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(library.astragal_last_error().decode())


def set_array(problem: c.c_void_p, name: bytes, rows: list[list[float]]) -> None:
    numbers = (c.c_double * (len(rows) * len(rows[0])))(*(number for row in rows for number in row))
    shape = (c.c_int64 * 2)(len(rows), len(rows[0]))
    tensor = Tensor(c.addressof(numbers), device_type=1, ndim=2, type_code=2, bits=64, lanes=1, shape=shape)
    check(library.astragal_problem_set_array(problem, name, c.byref(tensor)))


problem, outcome, solution = c.c_void_p(), c.c_void_p(), c.POINTER(ManagedTensor)()
check(library.astragal_problem_new(b"solve", json.dumps({"device": "cpu"}).encode(), c.byref(problem)))
set_array(problem, b"matrix", [[1, x] for x in (0, 1, 2, 3)])
set_array(problem, b"rhs", [[y] for y in (1, 3, 4, 8)])
check(library.astragal_problem_solve(problem, None, None, c.byref(outcome)))
print("rank", json.loads(library.astragal_outcome_json(outcome))["report"]["rank"])

check(library.astragal_outcome_array(outcome, b"solution.npy", c.byref(solution)))
intercept, slope = (c.c_double * 2).from_address(solution.contents.dl_tensor.data)
print(f"y = {intercept:.3f} + {slope:.3f} x")
solution.contents.deleter(solution)
library.astragal_outcome_free(outcome)
library.astragal_problem_free(problem)
