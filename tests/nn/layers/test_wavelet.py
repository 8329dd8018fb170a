import numpy as np
import pytest
import pywt
import torch

from mmir_plugin.errors import InputError
from mmir_plugin.nn.layers.wavelet import Wavelet

names = pytest.mark.parametrize("name", ["haar", "db2", "db3", "sym4", "coif1", "db10"])
sizes = pytest.mark.parametrize("size", [(2, 2), (6, 4), (24, 30)])


@names
@sizes
def test_bands_are_those_of_pywavelets(name, size):
    x = torch.randn(2, 3, *size)
    approximation, details = pywt.dwt2(x.numpy(), name, mode="periodization")
    expected = np.concatenate([approximation, *details], 1)
    np.testing.assert_allclose(Wavelet(name)(x), expected, atol=1e-5)


@names
@sizes
def test_inverse_is_that_of_pywavelets(name, size):
    bands = torch.randn(2, 12, size[0] // 2, size[1] // 2)
    approximation, *details = np.split(bands.numpy(), 4, axis=1)
    expected = pywt.idwt2((approximation, details), name, mode="periodization")
    np.testing.assert_allclose(Wavelet(name).inverse(bands), expected, atol=1e-5)


@pytest.mark.parametrize("family", ["db", "sym", "coif"])
def test_every_wavelet_of_a_family_reconstructs(family):
    x = torch.randn(1, 1, 8, 6)
    for wavelet in map(Wavelet, pywt.wavelist(family)):
        torch.testing.assert_close(wavelet.inverse(wavelet(x)), x, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["bior2.2", "morl", "harr"])
def test_other_names_are_refused(name):
    with pytest.raises(InputError, match="not an orthogonal wavelet"):
        Wavelet(name)
