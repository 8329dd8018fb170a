"""The operations that go through the frequency domain."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn


def wide_depthwise(x: Tensor, kernels: Sequence[Tensor]) -> list[Tensor]:
    """Same-padded depthwise convolutions of `x` with each C x 1 x odd x odd kernel, by FFT.

    The cost does not grow with the kernel, whereas a direct convolution's backward pass is very
    slow for wide ones.
    """
    height, width = x.shape[2:]
    # Half a kernel of zeros keeps the wrap-around out of the part that is kept.
    size = [
        (x.shape[axis] + max(kernel.shape[axis] for kernel in kernels) // 2 + 15) // 16 * 16
        for axis in (2, 3)
    ]
    spectrum = torch.fft.rfft2(_precise(x).contiguous(), size)

    def convolve(kernel: Tensor) -> Tensor:
        response = torch.fft.rfft2(_precise(kernel[:, 0]).flip(1, 2), size)
        top, left = kernel.shape[2] // 2, kernel.shape[3] // 2
        full = torch.fft.irfft2(spectrum * response, size)
        return _like(x, full[..., top : top + height, left : left + width])

    return [convolve(kernel) for kernel in kernels]


class SpectralGate(nn.Module):
    """Eq. 14: the magnitude of IFFT(gate * FFT(x))."""

    def forward(self, x: Tensor, gate: Tensor) -> Tensor:
        spectrum = torch.fft.fft2(_precise(x).contiguous())
        return _like(x, torch.fft.ifft2(spectrum * _precise(gate).contiguous()).abs())

    def fused(self) -> nn.Module:
        return MatrixSpectralGate()


class MatrixSpectralGate(nn.Module):
    """`SpectralGate` in real matrix products, which ONNX can express. For inference only."""

    def forward(self, x: Tensor, gate: Tensor) -> Tensor:
        signal, gate = _precise(x).contiguous(), _precise(gate).contiguous()
        cos_h, sin_h = _fourier_basis(x.shape[2], signal)
        cos_w, sin_w = _fourier_basis(x.shape[3], signal)

        def down_columns(real: Tensor, imag: Tensor) -> tuple[Tensor, Tensor]:
            return cos_h @ real - sin_h @ imag, cos_h @ imag + sin_h @ real

        with torch.autocast(x.device.type, enabled=False):
            # Multiplying by cos + i sin gives the conjugate of a real signal's spectrum.
            real, minus_imag = down_columns(signal @ cos_w, signal @ sin_w)
            real, imag = down_columns(real * gate, -minus_imag * gate)
            real, imag = real @ cos_w - imag @ sin_w, imag @ cos_w + real @ sin_w
        return (real * real + imag * imag).sqrt().to(x.dtype)


def _fourier_basis(length: int, like: Tensor) -> tuple[Tensor, Tensor]:
    """The real and imaginary parts of the unitary inverse DFT matrix."""
    steps = torch.arange(length, device=like.device)
    count = torch.ones_like(steps, dtype=like.dtype).sum()  # stays symbolic in a traced export
    angles = (steps[:, None] * steps % length).to(like.dtype) / count * math.tau
    return angles.cos() / count.sqrt(), angles.sin() / count.sqrt()


def _like(x: Tensor, result: Tensor) -> Tensor:
    """In the type and memory layout of the input, as a convolution would return it."""
    return torch.empty_like(x).copy_(result)


def _precise(x: Tensor) -> Tensor:
    """FFTs reject 16-bit types on the CPU, and at most sizes on CUDA."""
    return x.to(torch.promote_types(x.dtype, torch.float32))
