"""Writes the files of this folder."""

import scipy.io
import scipy.sparse

# One entry comes in two parts, which add up.
wide = scipy.sparse.coo_array(([2.5, 1.0, 2.0], ([0, 7, 7], [99999, 0, 0])), shape=(100000, 100000))
scipy.sparse.save_npz("wide.npz", wide)
chain = scipy.sparse.csc_array([[0.0, 2.0, 0.0], [0.0, 0.0, 3.0], [0.0, 0.0, 0.0]])
scipy.io.savemat("two.mat", {"A": chain, "n": 3})
