"""Writes the files in this folder with NumPy and SciPy. Run it from here."""

import numpy as np
from scipy import io, sparse

matrix = np.array([[1.5, 0, -3, 0], [0, 0, 0, 0], [4, 5, 0, 0.25], [0, 0, 6, 0], [0, 7, 0, 0], [8, 0, 0, 9]])
volume = np.arange(24, dtype=np.int16).reshape(2, 3, 4)

np.save("half.npy", matrix.astype("<f2"))
np.save("half-big-endian.npy", np.asfortranarray(matrix.astype(">f2")))
np.savez("one.npz", matrix)
np.savez_compressed("two.npz", A=matrix, volume=volume)
for form in ["csr", "csc", "coo", "dia"]:
    sparse.save_npz(f"{form}.npz", sparse.coo_array(matrix).asformat(form))
sparse.save_npz("bsr.npz", sparse.bsr_array(matrix, blocksize=(3, 2)))
sparse.save_npz("zeros.npz", sparse.csr_array((2, 3)))
sparse.save_npz("vast.npz", sparse.coo_array((10**9, 10**9)))

io.savemat("one.mat", {"remark": "text", "A": matrix})
io.savemat("sparse.mat", {"Problem": {"title": "text", "A": sparse.csc_array(matrix)}}, do_compression=True)
io.savemat("three.mat", {"A": matrix.astype("f4"), "volume": volume, "z": [[1j]]}, do_compression=True)
io.savemat("cells.mat", {"n": 1, "table": np.array([1, "a"], dtype=object)})
io.savemat("version4.mat", {"A": matrix}, format="4")
