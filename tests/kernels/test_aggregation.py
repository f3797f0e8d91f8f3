import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from torch_geometric_fair.kernels.core.aggregation import sparse_product


@given(st.integers(0, 30), st.integers(1, 30), st.integers(1, 40), st.floats(0, 1))
def test_the_sparse_product_is_the_dense_one(rows, columns, width, density):
    generator = np.random.default_rng(0)
    dense = generator.normal(size=(rows, columns)) * (generator.random((rows, columns)) < density)
    x = generator.normal(size=(columns, width))
    found = sparse_product(scipy.sparse.csr_array(dense), x)
    np.testing.assert_allclose(found, dense @ x, atol=1e-4)
    with pytest.raises(ValueError, match="cannot multiply"):
        sparse_product(scipy.sparse.csr_array(dense), x[1:])
